// The connected regions of a grid on Cartesian blocks, found on the host by union-find.
#pragma once

#include "solvers/fields/halo_exchange.hpp"

namespace quench {

// Every method is collective. Regions that span ranks come first, and have the same number on all
// ranks; the others are this rank's own.
class ConnectedComponents {
 public:
  // `links` is negative at a point that belongs to no region. Elsewhere, bit a of it joins the
  // point to the one below it along axis a.
  ConnectedComponents(Domain& domain, AxisSet periodic, const Field& links);

  // The sum of a field over each region.
  std::vector<double> sums(const Field& field);

  // Sets a field to each region's value, which spread() does at all of the region's points and
  // mark() at only one. Other points get 0.
  void spread(std::span<const double> values, Field& field);
  void mark(std::span<const double> values, Field& field);

 private:
  static constexpr Index kNone = -1;

  template <class Visit>
  void for_each_point(Visit visit) const;
  [[nodiscard]] double& on_host(const Index3& point) const;
  void download(const Field& field);
  void upload(Field& field);
  std::vector<std::uint8_t> join_locally();
  std::vector<double> find_seams(AxisSet periodic, const std::vector<std::uint8_t>& links);
  void number_regions(const std::vector<double>& seams);

  Domain& domain_;
  PaddedBox box_ = domain_.box();
  Index first_label_;  // a point's label is this plus its place on the rank
  Buffer host_ = domain_.backend().allocate_host(box_.bytes(kRealDouble));
  View host_view_ = box_.view(host_.get(), kRealDouble);
  std::vector<Index> region_of_;  // by place; at first, the place of the point's parent
  std::vector<Index> roots_;      // the place of each region's first point, if it is on this rank
  std::size_t shared_ = 0;        // how many regions come first because they cross a seam
};

}  // namespace quench

// The split of a grid over ranks. Spectral methods take slabs, in two layouts cut along different
// axes, so that every axis is whole on each rank in at least one of them. Those of the local split
// step are padded with halos in the primary layout. Stencils take Cartesian blocks with halos, the
// same in either layout.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "solvers/mesh/padded_box.hpp"

namespace quench {

enum class Layout : std::uint8_t { kPrimary, kTransposed };

constexpr Layout other(Layout layout) {
  return layout == Layout::kPrimary ? Layout::kTransposed : Layout::kPrimary;
}

// The halo where a block has a neighbour, unless more is asked for. No block is cut thinner.
constexpr int kDeepestHalo = 4;

// What padded slabs have along the axis that they cut.
struct Padding {
  int axis;
  bool is_periodic;
  Index depth;   // of the halo on either side
  Index length;  // of any slab with its halos, rounded up to one that transforms fast

  bool operator==(const Padding&) const = default;
};

class Decomposition {
 public:
  // A split uses fewer ranks than are offered if some would get too few points.
  static Decomposition in_slabs(const Index3& points, int offered_ranks);
  // `depth` has the halo that a cut across each axis would need. No slab is thinner than that.
  static Decomposition in_padded_slabs(const Index3& points, int offered_ranks, AxisSet periodic,
                                       const Index3& depth);
  static Decomposition in_blocks(const Index3& points, int offered_ranks, AxisSet periodic,
                                 const Index3& least_halo = {});

  bool operator==(const Decomposition&) const = default;

  [[nodiscard]] int ranks() const {
    return static_cast<int>(Block{.count = process_grid()}.points());
  }
  [[nodiscard]] bool is_slabs() const { return is_slabs_; }
  [[nodiscard]] const std::optional<Padding>& padding() const { return padding_; }
  // The spare points on either side of a block in memory.
  [[nodiscard]] Index3 halo(Layout layout = Layout::kPrimary) const {
    return is_slabs_ && layout == Layout::kTransposed ? Index3{} : halo_;
  }
  [[nodiscard]] bool transposes() const { return process_grids_[0] != process_grids_[1]; }

  // How many ranks there are along each axis. Their numbers run x fastest.
  [[nodiscard]] const Index3& process_grid(Layout layout = Layout::kPrimary) const {
    return process_grids_[static_cast<int>(layout)];
  }
  [[nodiscard]] Index3 place_of(int rank, Layout layout = Layout::kPrimary) const;
  // The axis that slabs cut in that layout.
  [[nodiscard]] int split_axis(Layout layout) const;
  // The axis that slabs cut in neither layout, if they transpose.
  [[nodiscard]] int whole_axis() const {
    return kAxes - split_axis(Layout::kPrimary) - split_axis(Layout::kTransposed);
  }

  [[nodiscard]] Block block(Layout layout, int rank) const;
  [[nodiscard]] PaddedBox box(Layout layout, int rank) const {
    return {block(layout, rank).count, halo(layout)};
  }
  // The rank beyond the lower (0) or upper (1) side of a padded slab; nothing at a wall.
  [[nodiscard]] std::optional<int> slab_beside(int rank, int side) const;

  // The most points that a rank sends in one transpose of a field, or in one exchange of the halos
  // of padded slabs.
  [[nodiscard]] Index points_in_transpose() const;
  [[nodiscard]] Index points_in_halos() const;

  // The most that any rank holds of such an array, in the given layout or in either.
  [[nodiscard]] Index bytes(const ArrayType& type, Layout layout) const {
    return box(layout, 0).bytes(type);
  }
  [[nodiscard]] Index bytes(const ArrayType& type) const;

  // The layout that work along `axis` needs; nothing if either will do.
  [[nodiscard]] std::optional<Layout> layout_for(int axis) const;

 private:
  Decomposition(const Index3& points, bool is_slabs) : points_(points), is_slabs_(is_slabs) {}

  Index3 points_;
  bool is_slabs_;
  std::array<Index3, 2> process_grids_{{{1, 1, 1}, {1, 1, 1}}};
  Index3 halo_{0, 0, 0};
  std::optional<Padding> padding_;
};

}  // namespace quench

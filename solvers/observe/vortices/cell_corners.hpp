// Lets a kernel read the corners of the cell that lies above each point, across periodic seams
// and between ranks. Beyond a wall, a corner repeats the point.
#pragma once

#include <functional>
#include <map>

#include "solvers/exec/bindings.hpp"
#include "solvers/fields/halo_exchange.hpp"

namespace quench {

class CellCorners {
 public:
  static constexpr int kCorners = 1 << kAxes;

  // `corner` has a bit for each axis along which it is the next point. A real field needs `as`.
  static constexpr ArrayArg corner_of(Index field, AxisSet corner) {
    return ArrayArg::field("corner", kComplex)[field * kCorners + corner];
  }

  CellCorners(Domain& domain, const Boundaries& boundaries)
      : domain_(domain), boundaries_(boundaries) {}

  // Collective. The fields must stay as they are while they are visited.
  void take(std::span<Field* const> fields);

  // Calls `work` for each chunk of this rank's points, with the corners bound.
  void visit(Index most_points,
             const std::function<void(const Block& chunk, Bindings& corners)>& work) const;

 private:
  void fetch_next_layers(std::span<Field* const> fields);
  [[nodiscard]] View corner_view(std::size_t field, AxisSet corner, const Block& chunk,
                                 AxisSet at_end) const;

  Domain& domain_;
  Boundaries boundaries_;
  Block own_;
  std::vector<View> fields_;
  std::optional<HaloExchange> halos_;  // for Cartesian blocks
  // Slabs have no halos, so they fetch one layer from the next rank.
  std::optional<int> cut_axis_;
  std::vector<View> next_layers_;                      // by field
  Buffer mpi_staging_;                                 // a send buffer, and then a receive buffer
  Index staging_bytes_ = 0;                            // the size of each buffer
  std::map<bool, std::unique_ptr<Operation>> copies_;  // by whether the field is complex
};

}  // namespace quench

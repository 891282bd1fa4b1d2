#include "solvers/mesh/boundary_conditions.hpp"

#include <algorithm>

namespace quench {

AxisSet BoundaryConditions::live_axes(const Grid& grid) const {
  AxisSet axes = 0;
  for (int axis = 0; axis < grid.dimensions; ++axis) {
    const auto is_closed = [lower = std::size_t{2} * axis](const FaceConditions& of_field) {
      return of_field[lower].is_insulated() && of_field[lower + 1].is_insulated();
    };
    if (grid.points[axis] > 1 ||
        (boundaries[axis] == Boundary::kWall && !std::ranges::all_of(walls, is_closed)))
      axes |= axis_bit(axis);
  }
  return axes;
}

Index3 BoundaryConditions::halo(const Grid& grid, int depth) const {
  Index3 depths{};
  for (const int axis : axes_in(live_axes(grid))) depths[axis] = depth;
  return depths;
}

}  // namespace quench

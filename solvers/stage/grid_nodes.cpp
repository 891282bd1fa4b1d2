#include "solvers/stage/grid_nodes.hpp"

#include <algorithm>

namespace quench {

std::vector<LagrangeNode> nodes_on_grid(const Grid& grid, int axis, double index, Index count,
                                        Boundary boundary, AtWall at_wall) {
  const Index points = grid.points[axis];
  if (!grid.grading[axis]) return lagrange_nodes(index, count, points, boundary, at_wall);
  // Beyond an outermost centre, the index counts in widths of that cell. It must count in the
  // distance to the other node, which lies across the seam or further inside.
  const double end = std::clamp(index, 0.0, static_cast<double>(points - 1));
  if (index != end && (boundary == Boundary::kPeriodic || at_wall == AtWall::kStayInside)) {
    const double inner = index < end ? 1 : end - 1;
    const double other =
        boundary == Boundary::kPeriodic ? static_cast<double>(points - 1) - end : inner;
    const double width = grid.width(axis, end).constant();
    index = end + (index - end) * 2 * width / (width + grid.width(axis, other).constant());
  }
  return lagrange_nodes(index, 2, points, boundary, at_wall);
}

}  // namespace quench

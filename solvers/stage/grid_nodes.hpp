// The nodes that interpolate along an axis of a grid, graded or not.
#pragma once

#include "solvers/stage/interpolation.hpp"

namespace quench {

// As lagrange_nodes, for an `index` from Grid::index_of. A graded axis gets two nodes, which are
// linear in the coordinate, because a cubic would swing widely where the widths change abruptly.
std::vector<LagrangeNode> nodes_on_grid(const Grid& grid, int axis, double index, Index count,
                                        Boundary boundary, AtWall at_wall = AtWall::kMirror);

}  // namespace quench

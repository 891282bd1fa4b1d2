// Samples the signed distance from a closed surface on a grid, so that the zeros of its multilinear
// interpolation give the surface to second order.
#pragma once

#include "io/resample/ray_casting.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench::io {

// The centres of the cells, and of one more cell beyond each face of the box.
Lattice nodes_with_ring(const Grid& grid);

// The distance at those nodes: negative inside, exact within two nodes of the surface, and of one
// size beyond. Where the part ends flush with a face of the box, it is continued through that face.
// Throws a runtime_error if the surface misses the box, or if the cells are too coarse for it.
formula::LookupTable signed_distance(const ClosedSurface& surface, const Grid& grid);

}  // namespace quench::io

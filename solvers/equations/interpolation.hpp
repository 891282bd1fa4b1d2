// The interpolation of a deck's own fields, for probes and slices.
#pragma once

#include "solvers/mesh/boundary_conditions.hpp"
#include "solvers/stage/interpolation.hpp"

namespace quench::equations {

// The cubic goes through the ghosts beyond a wall, so that a Dirichlet face has its value exactly.
// It is one-sided at a face where some field has a flux, a Robin condition or two conditions.
Interpolation cubic_interpolation(const Grid& grid, const BoundaryConditions& conditions,
                                  std::span<const Value> fields);

}  // namespace quench::equations

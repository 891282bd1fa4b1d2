#pragma once

#include "solvers/mesh/boundary_conditions.hpp"
#include "solvers/stage/interpolation.hpp"

namespace quench::equations {

// Through the ghosts beyond a wall, so that a face with a given value has it exactly.
Interpolation cubic_interpolation(const Grid& grid, const BoundaryConditions& conditions,
                                  std::span<const formula::Value> fields);

}  // namespace quench::equations

#pragma once

#include "solvers/domain/ghosts.hpp"
#include "solvers/interpolation.hpp"

namespace quench::equations {

// Through the ghosts beyond a wall, so that a face with a given value has it exactly.
Interpolation cubic_interpolation(const Grid& grid, const Borders& borders,
                                  std::span<const formula::Value> fields);

}  // namespace quench::equations

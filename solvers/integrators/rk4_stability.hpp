// The longest stable step of Rk4, by von Neumann's analysis with the coefficients frozen at
// each point. It tries the waves that differences amplify most, on each field and each pair of
// them.
#pragma once

#include "solvers/base/warning.hpp"
#include "solvers/integrators/rk4.hpp"

namespace quench {

// Both are collective, and give a warning if the stage's dt is clearly too long at its start.
std::vector<Warning> check_step(Domain& domain, const Stage& stage,
                                const SemiDiscreteSystem& system, std::span<Field* const> fields);
// Whatever the state; needs no field.
std::vector<Warning> check_step(Domain& domain, const Stage& stage,
                                const SemiDiscreteSystem& system, const Block& sample);

}  // namespace quench

// The longest stable step of Rk4, its CFL limit, by von Neumann analysis with the coefficients
// frozen at each point. It tries the waves that differences amplify most, on each field and each
// pair of them.
#pragma once

#include "solvers/base/errors.hpp"
#include "solvers/integrators/rk4.hpp"

namespace quench {

// Collective. Warns if the stage's dt is clearly too long for these fields at the stage's start.
std::vector<Warning> check_step(Domain& domain, const Stage& stage,
                                const SemiDiscreteSystem& system, std::span<Field* const> fields);
// Collective. Warns if dt is clearly too long on `sample` whatever the state, so it needs no field.
std::vector<Warning> check_step(Domain& domain, const Stage& stage,
                                const SemiDiscreteSystem& system, const Block& sample);

}  // namespace quench

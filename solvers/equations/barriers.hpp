// Refuses a barrier to diffusion in a spectral stage. The field jumps at a barrier, and the ringing
// of its series then carries matter across, on any grid.
#pragma once

#include "solvers/equations/problem.hpp"

namespace quench::equations {

// The coefficients of a rate's terms of diffusion that may jump with position.
std::vector<Expr> jumping_diffusivities(const Value& rate);

// Collective. Throws an InputError if the check `sampling` finds, on `sample`, a coefficient of
// diffusion that falls to almost 0 in one jump.
void require_no_barriers(Domain& domain, const Stage& stage, const Model& model,
                         const Block& sample);

}  // namespace quench::equations

// The GPE on finite differences, as a system for Rk4. It needs halos and no transposes.
#pragma once

#include "solvers/gpe/evolution/evolution.hpp"
#include "solvers/integrators/rk4.hpp"

namespace quench::gpe {

// The differences of the model's order, with the Dirichlet condition psi = 0 at walls.
DifferenceScheme stencil_scheme(const Stage& stage, const Model& model);
// dpsi/dt = -(i + damping) (H - mu) psi / hbar - (loss / 2) psi
SemiDiscreteSystem stencil_system(const Stage& stage, const Model& model);

std::unique_ptr<Stepper> make_stencil_step(Domain& domain, const Stage& stage, const Model& model,
                                           FieldSet psi, const StartPoint& start,
                                           int max_fused_stages);

}  // namespace quench::gpe

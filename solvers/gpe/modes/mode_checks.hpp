// Checks that the grid resolves each mode and that the box holds it. A mode has shorter waves than
// the state, and reaches further out.
#pragma once

#include "solvers/gpe/core/hamiltonian.hpp"
#include "solvers/problem/modes.hpp"

namespace quench::gpe {

// Collective. Each mode's fields are u and then v. `energy` is the state's scale of energy for each
// particle.
std::vector<Finding> inspect_modes(Domain& domain, const Stage& stage,
                                   const Hamiltonian& hamiltonian, const FieldSet& psi,
                                   std::span<const Mode> modes, double energy);

}  // namespace quench::gpe

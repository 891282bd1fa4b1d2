// The state from which a ground state is sought, if the deck gives none.
#pragma once

#include "solvers/gpe/core/diagnostics.hpp"

namespace quench::gpe {

// Sets psi, up to a factor, to a start for the minimiser. The guess has no symmetry, because a
// minimiser keeps those of its start, and under rotation it has vortices, which are slow to enter
// by themselves. Takes fields from the domain as Diagnostics does.
void make_initial_guess(Domain& domain, const Stage& stage, const Model& model,
                        const FieldSet& psi);
// Sets psi to the first guess of a stage whose Hamiltonian has already been filled.
void make_initial_guess(Domain& domain, const Hamiltonian& hamiltonian, Diagnostics& diagnostics,
                        const FieldSet& psi);

}  // namespace quench::gpe

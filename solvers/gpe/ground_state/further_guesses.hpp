// The guesses that compete with the first, where the energy may have several minima: other numbers
// and arrangements of vortices, droplets and their crystals, and separated mixtures. What is random
// in them follows the deck's seed. The models must be as a ground state sees them.
#pragma once

#include "solvers/gpe/core/diagnostics.hpp"

namespace quench::gpe {

// The most starts that the stage may take.
int most_starts(const Model& model);
// Collective. The number of starts that the stage takes, given the result of the first.
int chosen_starts(Domain& domain, const Model& model, const FieldSet& psi);

// Collective. Sets psi, up to a factor for each component, to the guess of that number, from 1 on.
// `best` is the lowest state so far. If a winding is held, the guess is round. Takes fields from
// the domain as Diagnostics does.
void make_further_guess(Domain& domain, const Hamiltonian& hamiltonian, Diagnostics& diagnostics,
                        int number, bool is_round, const FieldSet& best, const FieldSet& psi);

}  // namespace quench::gpe

#pragma once

#include "solvers/gpe/hamiltonian.hpp"

namespace quench::gpe {

// Sets psi, up to a factor, to a start for the minimiser. It has no symmetry, because a minimiser
// keeps those of its start, and under rotation it holds vortices, which are slow to enter by
// themselves. Takes one more field from the domain.
void make_first_guess(Domain& domain, const Hamiltonian& hamiltonian, const Clock& clock,
                      Field& psi);

}  // namespace quench::gpe

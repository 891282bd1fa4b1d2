#pragma once

#include "solvers/gpe/hamiltonian.hpp"

namespace quench::gpe {

// Sets psi, up to a factor, to a start for the minimiser. It has no symmetry, because a minimiser
// keeps those of its start, and under rotation it holds vortices, which are slow to enter by
// themselves. Takes fields from the domain as Diagnostics does.
void make_initial_guess(Domain& domain, const Stage& stage, const Model& model,
                        std::span<Field* const> psi);

}  // namespace quench::gpe

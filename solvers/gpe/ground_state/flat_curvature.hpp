// How little curvature of the energy counts as none. A phase, a translation or a rotation that H
// leaves free is flat only to within the state's errors, and no descent should follow it.
#pragma once

#include "solvers/gpe/core/hamiltonian.hpp"

namespace quench::gpe {

// The axes of more than one point along which no coefficient of H changes.
AxisSet uniform_axes(const Grid& grid, const Model& model);

// Collective. The curvature that counts as none, over the preconditioner's alpha, for a state with
// this residual.
double flat_curvature(Domain& domain, const Hamiltonian& hamiltonian, const FieldSet& psi,
                      double residual);

}  // namespace quench::gpe

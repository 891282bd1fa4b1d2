// The rates at which the phases of a stationary state's components turn.
#pragma once

#include "solvers/gpe/core/model.hpp"

namespace quench::gpe {

// Fits H psi_a = mu_a psi_a, given each component's <psi|psi> and <psi|H|psi>. The mu_a differ only
// as the conserved numbers allow. Where empty components leave a choice, they get the mean. A
// nearly empty one counts as empty if that misfits by less than `negligible`, per unit of psi.
std::vector<double> fit_chemical_potentials(const Model& model, std::span<const double> psi_psi,
                                            std::span<const double> psi_h_psi, double negligible);

}  // namespace quench::gpe

// Finds the symmetry that a state has, and gives a state a symmetry. All of this is collective, and
// takes at most one field from the domain.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "solvers/fields/domain.hpp"
#include "solvers/gpe/core/model.hpp"

namespace quench::gpe {

// The symmetry to hold in a search that starts from psi: the stage's own or, for "auto", the
// winding and the odd parities that both psi and H have. Adds lines for the log to `notices`. The
// model must be as a ground state sees it.
Symmetry choose_symmetry(Domain& domain, const Boundaries& boundaries, const Model& model,
                         std::span<Field* const> psi, std::vector<std::string>& notices);

// Makes psi symmetric, and changes its norms. A state with next to no part of the wanted kind gets
// the nodes that it lacks.
void impose_symmetry(Domain& domain, const Symmetry& symmetry, std::span<Field* const> psi);

// Removes from each component the part that lacks the symmetry's parities.
void project_parities(Domain& domain, const Symmetry& symmetry, std::span<Field* const> fields);

}  // namespace quench::gpe

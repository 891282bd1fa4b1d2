// Tests whether H and the box have a symmetry, so that a state can be stationary within it.
#pragma once

#include <optional>
#include <string>

#include "solvers/fields/domain.hpp"
#include "solvers/gpe/core/model.hpp"

namespace quench::gpe {

// Collective. Says what breaks the symmetry on `sample`, if anything does. The model must be as a
// ground state sees it.
std::optional<std::string> find_broken_symmetry(Domain& domain, const Model& model,
                                                const Symmetry& symmetry, const Block& sample);

}  // namespace quench::gpe

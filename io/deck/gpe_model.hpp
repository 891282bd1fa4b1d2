// Reads the terms of [gpe] with the parameters of one stage.
#pragma once

#include "io/deck/scope.hpp"
#include "solvers/gpe/core/model.hpp"

namespace quench::io {

// Fills in all of the model except hbar, the stencil's order and the key of the noise.
gpe::Model read_gpe_model(const Entry& section, const Scope& scope, int components,
                          const Stage& stage, gpe::Method method);

gpe::Norms read_norms(const Entry& section, const Scope& scope, int components);

// A list's items. Unless there are `count`, it fails and says what was expected.
std::vector<Entry> items_of(const Entry& list, int count, const std::string& expected);
// A matrix over the components, or one value for all its entries.
gpe::FormulaMatrix read_matrix(const Entry& entry, const Scope& scope, int components,
                               const Allowed& allowed);

}  // namespace quench::io

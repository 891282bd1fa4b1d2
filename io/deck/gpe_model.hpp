// Reads the terms of [gpe] with the parameters of one stage.
#pragma once

#include "io/deck/scope.hpp"
#include "solvers/gpe/core/model.hpp"

namespace quench::io {

// Fills in all of the model except hbar, the stencil's order and the key of the noise.
gpe::Model read_gpe_model(const Entry& section, const Scope& scope, int components,
                          const Stage& stage, gpe::Method method);

gpe::Norms read_norms(const Entry& section, const Scope& scope, int components);

}  // namespace quench::io

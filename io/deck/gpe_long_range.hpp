// Reads the terms of [gpe] that are not local: `dipolar` and `nonlocal`.
#pragma once

#include "io/deck/scope.hpp"
#include "solvers/gpe/core/model.hpp"

namespace quench::io {

// The model must already have its components.
void read_long_range(const Entry& section, const Scope& scope, const Stage& stage,
                     gpe::Model& model);

}  // namespace quench::io

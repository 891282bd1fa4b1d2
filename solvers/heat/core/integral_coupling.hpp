// How strongly a source answers to T through its integrals and means, as a thermostat does.
#pragma once

#include "kernels/formula/expr.hpp"

namespace quench::heat {

// A bound on the source's change through them, if T changes by at most 1 in every cell. It is their
// share of Gershgorin's bound, and has integrals of its own.
Expr integral_coupling(const Expr& source);

}  // namespace quench::heat

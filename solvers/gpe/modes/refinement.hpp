// Refines a nearly stationary state by Newton's method.
//
// A slow mode costs so little that the state's residual would shift its frequency, by the square of
// mu over its energy. That makes per cents in a large cloud, and false growth in a double well.
#pragma once

#include "solvers/gpe/modes/hessian.hpp"

namespace quench::gpe {

// Changes the Hessian's own state, and leaves it linearised there.
void refine_state(BlockAlgebra& algebra, Hessian& hessian);

}  // namespace quench::gpe

// Stops an evolution in single precision whose conductivities differ too much for it. T is then so
// even within a good conductor that its differences, which give the flows, are mostly rounding.
#pragma once

#include "solvers/exec/stencil_kernel.hpp"
#include "solvers/heat/balance/finite_volume.hpp"

namespace quench::heat {

// What require_enough_digits() needs to know of the solid's cells.
Reductions rounding_reductions(const FiniteVolumeBalance& balance, const Stage& stage);

// Throws a NumericalError if rounding may spoil T or the flows through the boundaries.
void require_enough_digits(const MemberResults& results, const Stage& stage, const Clock& clock);

}  // namespace quench::heat

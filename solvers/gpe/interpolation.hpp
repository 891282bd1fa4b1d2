// The interpolation of a condensate's variables, for probes and slices.
#pragma once

#include "solvers/stage/interpolation.hpp"

namespace quench::gpe {

// Cubic in each variable, with the nodes beyond the faces wrapped or reflected into the box.
Interpolation cubic_interpolation(const Grid& grid, const Boundaries& boundaries, int components);

}  // namespace quench::gpe

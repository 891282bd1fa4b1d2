#pragma once

#include "solvers/stage/interpolation.hpp"

namespace quench::gpe {

// Of each variable, with the nodes beyond the faces wrapped or reflected into the box.
Interpolation cubic_interpolation(const Domain& domain, const Boundaries& boundaries,
                                  int components);

}  // namespace quench::gpe

// The line search of the ground state's conjugate gradients: secant steps within a bracket.
#pragma once

#include <functional>

namespace quench::gpe {

// The nearest minimum of a function that falls at 0, found from its slope, which unlike a
// difference of energies stays sharp however small the step. The search goes no further, because a
// lower minimum may be a collapsed state. Distances are relative changes of the state. Near
// convergence it asks for one slope.
double first_minimum(const std::function<double(double)>& slope_at, double first_slope,
                     double guess);

}  // namespace quench::gpe

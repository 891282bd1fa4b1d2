// The fastest rate in the explicit part of a system, by von Neumann analysis with the coefficients
// frozen at each point. It tries the waves that derivatives amplify most, on each field and each
// pair of them. The results are formulas of the state, the position and the time.
#pragma once

#include "solvers/integrators/rk4.hpp"

namespace quench {

// RK4 is stable while dt times the fastest rate stays below this, along the real and the imaginary
// axis.
constexpr double kStableRadius = 2.78;

// The fastest rate under Rk4, which takes all of the system explicitly.
Expr fastest_rate_of_differences(const Grid& grid, const SemiDiscreteSystem& system);

// The fastest rate under Etdrk4, with steps of at most `dt`. A wave that the linear part damps at
// the rate d stays stable until the rest's rate r reaches hypot(kStableRadius / dt, d), so it
// counts as sqrt(r^2 - d^2). Where the linear part amplifies, a cubic rest changes three times as
// fast.
Expr fastest_rate_of_spectral_rest(const Grid& grid, const SemiDiscreteSystem& system, double dt);

}  // namespace quench

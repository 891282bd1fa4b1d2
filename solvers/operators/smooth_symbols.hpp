// Trigonometric polynomials that stand in for k and k^2. The true symbols have a jump and a kink at
// the grid's largest wavenumber, so their operators reach across the whole grid. These are central
// differences of a fixed reach, fitted to the inner two thirds of the modes.
//
// Each takes k h / (2 pi), the waves in a cell.
#pragma once

#include "kernels/formula/value.hpp"

namespace quench {

// How many points to either side the operators of all three reach at most.
constexpr int kReachOfSmoothSymbols = 19;

// (k h)^2, within 1e-9 of itself in the inner sixth of the modes and 1e-6 in the inner two thirds.
Expr smooth_square(const Expr& waves_in_cell);
// k h, within ten times the errors of smooth_square().
Expr smooth_wavenumber(const Expr& waves_in_cell);
// A high-pass filter of the power, which rises from 0 to 1 where the outer third begins.
Expr smooth_tail(const Expr& waves_in_cell);

}  // namespace quench

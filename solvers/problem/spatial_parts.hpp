// Reduces a deck's formulas to formulas of position alone, which can be judged without a state.
#pragma once

#include <vector>

#include "solvers/base/clock.hpp"

namespace quench {

// The formula at a time, with a constant for each field, derivative, random draw and stored array.
// Draws and arrays have no values between the points.
Value of_position_alone(const Value& formula, const Clock& clock);

// The terms of a coefficient or a rate that depend on position, without the factors that depend on
// time or the state alone, and then their sum. A barrier is thus not lost beside a trap, nor while
// its height is still 0. Polynomials are left out, because they have no detail.
std::vector<Expr> spatial_terms(const Expr& formula);

}  // namespace quench

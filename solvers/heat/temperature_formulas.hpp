// Substitutions and derivatives in a deck's formulas of the temperature.
#pragma once

#include "solvers/heat/model.hpp"
#include "solvers/mesh/coordinates.hpp"

namespace quench::heat {

// `expr` with one of the deck's fields replaced.
formula::Expr with(const formula::Expr& expr, VariableId field, const formula::Expr& value);
bool uses(const formula::Expr& expr, VariableId field);

// The same at all times and in all states.
bool is_static(const formula::Expr& expr);

// -d expr / dT, or 0 where that is not finite, as for a root at 0.
formula::Expr fall_with_temperature(const formula::Expr& expr);

}  // namespace quench::heat

// The places at which a law of T may have a peak too narrow for even samples to find. An operation
// makes such a peak only where its argument passes a root or turns, or where a table turns. The
// kernel finds these places in each cell, so they may depend on position.
#pragma once

#include "solvers/heat/core/model.hpp"

namespace quench::heat {

// The straight path along which a step takes T, on the deck's scale.
struct StepPath {
  Expr from;
  Expr change;

  [[nodiscard]] Expr at(const Expr& expr, const Expr& share) const {
    return with(expr, kTemperature, from + share * change);
  }
};

struct CriticalPoint {
  Expr is_passed;
  Expr value;  // of the law
};

std::vector<CriticalPoint> critical_points_of(const Expr& formula, const StepPath& way);

bool is_linear_in_temperature(const Expr& law);

}  // namespace quench::heat

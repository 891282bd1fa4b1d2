#include "solvers/integrators/step_controller.hpp"

#include <algorithm>
#include <cmath>

namespace quench {

void StepController::note_values(double least, double most) {
  least_ = std::min(least_, least);
  most_ = std::max(most_, most);
}

RestartState StepController::restart_state() {
  return {.numbers = {{"dt", &dt_},
                      {"least", &least_},
                      {"most", &most_},
                      {"foreseen_span", &foreseen_span_},
                      {"just_rejected", &just_rejected_}}};
}

// The floors keep the steps from resolving rounding errors, or the far tail of a pulse that is yet
// to come.
double StepController::allowed_error(double span) const {
  constexpr double kRoundings = 32;
  constexpr double kLeastShareOfTemperature = 1e-4;
  constexpr double kLeastSpan = 1e-15;
  const double largest = std::max(std::fabs(least_), std::fabs(most_));
  return tolerance_ * std::max({span, foreseen_span_, kLeastSpan,
                                kLeastShareOfTemperature * std::fabs(most_ + reference_)}) +
         kRoundings * rounding_ * largest;
}

bool StepController::accepts(const Trial& trial) {
  constexpr double kSafety = 0.8;
  constexpr double kSharpestCut = 0.1;
  constexpr double kFastestGrowth = 5;
  constexpr double kWildError = 30;
  const double span = std::max(most_, trial.most) - std::min(least_, trial.least);
  double excess = kInfinity;
  if (std::isfinite(span + trial.error)) {
    // A uniform initial state has no span. A trial that is too long, but not unstable, shows what
    // span to expect.
    if (trial.error < kWildError * span) foreseen_span_ = std::max(foreseen_span_, span / 10);
    excess = trial.error / allowed_error(span);
  }
  const bool accepted = excess <= 1;
  const double factor =
      std::clamp(kSafety / std::cbrt(excess), kSharpestCut, just_rejected_ ? 1 : kFastestGrowth);
  // A step that was cut short, to land on an output, says nothing against a longer one.
  dt_ = factor >= 1 && std::isfinite(dt_) ? std::max(dt_, trial.dt * factor) : trial.dt * factor;
  just_rejected_ = !accepted;
  if (accepted) note_values(trial.least, trial.most);
  return accepted;
}

}  // namespace quench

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
// to come. A trial that is far too long may foresee a span that never comes, as when a source
// saturates. So only a tiny step, which must get away from a singular start, trusts it fully.
double StepController::allowed_error(double span, double dt) const {
  constexpr double kRoundings = 32;
  constexpr double kLeastShareOfTemperature = 1e-4;
  constexpr double kLeastSpan = 1e-15;
  constexpr double kMostForesight = 30;
  constexpr double kTinyShareOfStage = 1e-10;
  const double foreseen = dt < kTinyShareOfStage * duration_
                              ? foreseen_span_
                              : std::min(foreseen_span_, kMostForesight * span);
  const double largest = std::max(std::fabs(least_), std::fabs(most_));
  return tolerance() * std::max({span, foreseen, kLeastSpan,
                                 kLeastShareOfTemperature * std::fabs(most_ + reference_)}) +
         kRoundings * rounding_ * largest;
}

bool StepController::accepts(const Trial& trial) {
  constexpr double kSafety = 0.8;
  constexpr double kSharpestCut = 0.1;
  constexpr double kFastestGrowth = 5;
  constexpr double kWildError = 2;
  constexpr double kFading = 0.98;
  const double span = std::max(most_, trial.most) - std::min(least_, trial.least);
  double excess = kInfinity;
  if (std::isfinite(span + trial.error)) {
    // A uniform initial state has no span. A trial that is too long, but not unstable, shows what
    // span to expect.
    if (trial.error < kWildError * span) foreseen_span_ = std::max(foreseen_span_, span / 10);
    excess = trial.error / allowed_error(span, trial.dt);
  }
  const bool accepted = excess <= 1;
  const double factor = std::max(kSafety / std::cbrt(excess), kSharpestCut);
  const double growth = just_rejected_ ? 1 : kFastestGrowth;
  if (factor >= 1 && std::isfinite(dt_)) {
    // A step that was cut short, to land on an output or to stay stable, says nothing against a
    // longer one, and speaks for one that is not too much longer.
    dt_ = std::clamp(trial.dt * std::min(factor, growth * growth), dt_, growth * dt_);
  } else {
    dt_ = trial.dt * std::min(factor, growth);
  }
  just_rejected_ = !accepted;
  if (!accepted) return false;
  note_values(trial.least, trial.most);
  foreseen_span_ *= kFading;
  return true;
}

void StepController::note_failure(double dt) {
  constexpr double kCut = 0.25;
  dt_ = kCut * dt;
  just_rejected_ = true;
}

}  // namespace quench

#include "solvers/heat/evolution/chatter.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "solvers/averaging/spatial_formula.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench::heat {

bool switches_with_state(const Model& model, const Stage& stage) {
  const auto tests_state = [](const Expr& node) { return node.uses().data && can_jump(node); };
  return std::ranges::any_of(model.formulas(), [&](const Formula& formula) {
    const Expr& expr = formula.value.re;
    return expr.identity() != model.capacity.value.re.identity() &&
           std::ranges::any_of(formula::post_order({&expr, 1}), tests_state) &&
           !is_continuous(expr, stage);
  });
}

std::optional<std::string> Chatter::note_trial(bool is_rough, double elapsed) {
  constexpr int kTrialsInBatch = 400;
  constexpr double kFactor = 10;
  constexpr double kManyTrials = 2e4;  // in the whole stage
  constexpr double kHopelessTrials = 2e7;
  constexpr int kMostHopelessBatches = 25;
  if (trials_ == 0) batch_start_ = elapsed;
  rough_trials_ += is_rough ? 1 : 0;
  if (++trials_ < kTrialsInBatch) return std::nullopt;

  const bool chatters = 5 * std::exchange(rough_trials_, 0) > std::exchange(trials_, 0);
  const double pace = (elapsed - batch_start_) / kTrialsInBatch;
  const double loosest = std::max(kLoosestTolerance / tolerance_, 1.0);
  const bool is_hopeless = chatters && stage_.duration - elapsed > kHopelessTrials * pace;
  hopeless_batches_ = is_hopeless ? hopeless_batches_ + 1 : 0;
  const double time = stage_.start + elapsed;
  if (hopeless_batches_ > kMostHopelessBatches) {
    throw NumericalError(fmt::format(
        "{}: the steps have stayed near {:.2g} at t = {:g}, which is too short to go on, because "
        "a formula keeps switching with T, as a thermostat does. Make it a ramp, as in "
        "clamp((limit - T) / width, 0, 1)",
        stage_.origin, pace, time));
  }
  if (!chatters) looseness_ = std::max(looseness_ / kFactor, 1.0);
  if (!chatters || stage_.duration < kManyTrials * pace || looseness_ == loosest)
    return std::nullopt;
  looseness_ = std::min(looseness_ * kFactor, loosest);
  if (std::exchange(has_told_, true)) return std::nullopt;
  return fmt::format(
      "From t = {:g}, a formula keeps switching with T, as a thermostat does. While it does, the "
      "tolerance is loosened to at most {:g}",
      time, kLoosestTolerance);
}

RestartState Chatter::restart_state() {
  return RestartState{.numbers = {{"chatter.looseness", &looseness_},
                                  {"chatter.batch_start", &batch_start_},
                                  {"chatter.trials", &trials_},
                                  {"chatter.rough_trials", &rough_trials_},
                                  {"chatter.hopeless_batches", &hopeless_batches_},
                                  {"chatter.has_told", &has_told_}}}
      .made_optional();
}

}  // namespace quench::heat

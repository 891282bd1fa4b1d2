// The steps of a stage without a dt. A step is two half steps of the method, whose error step
// doubling measures; a step that errs by more than the tolerance is taken again. The steps up to
// the next output or switch in time are planned as equal, so that the last lands on it.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "solvers/base/errors.hpp"
#include "solvers/integrators/step_control.hpp"
#include "solvers/integrators/step_doubling.hpp"
#include "solvers/stage/time_resolution.hpp"

namespace quench {
namespace {

class AdaptiveStepControl final : public StepControl {
 public:
  explicit AdaptiveStepControl(const Inputs& inputs)
      : StepControl(inputs),
        time_(inputs.formulas, stage_),
        rounding_(epsilon(inputs.domain.precision())),
        doubling_(inputs.domain, integrator_),
        origin_(inputs.start.elapsed),
        goal_(origin_),
        foreseen_sizes_(integrator_.state_fields().size()) {}

  [[nodiscard]] double position() const override {
    return taken_ == planned_ ? goal_ : whole().position();
  }
  [[nodiscard]] Steps next() const override { return whole().halved(); }

  RestartState restart_state() override {
    RestartState state{.numbers = {{"steps.dt", &dt_},
                                   {"steps.origin", &origin_},
                                   {"steps.goal", &goal_},
                                   {"steps.planned", &planned_},
                                   {"steps.taken", &taken_},
                                   {"steps.trusted", &trusted_},
                                   {"steps.run", &run_},
                                   {"steps.tiny", &tiny_steps_},
                                   {"steps.error_constant", &error_constant_}}};
    for (std::size_t i = 0; i < foreseen_sizes_.size(); ++i)
      state.numbers[fmt::format("steps.foreseen_size{}", i + 1)] = &foreseen_sizes_[i];
    return state;
  }

 private:
  static constexpr double kFastestGrowth = 4;
  static constexpr double kSharpestCut = 0.1;
  static constexpr double kRoundings = 8;

  [[nodiscard]] Steps whole() const {
    return {&stage_, origin_, goal_ - origin_, planned_, taken_, 2 * step()};
  }

  Index take_some(Index most, double stop) override {
    // A job that resumes with other output may have to stop short of the plan.
    if (taken_ >= trusted_ || goal_ > stop) {
      take_estimated_step(stop);
      return 1;
    }
    const Index count = std::min(most, trusted_ - taken_);
    integrator_.take(next(), 2 * count);
    taken_ += count;
    return count;
  }

  void take_estimated_step(double stop) {
    const double now = position();
    integrator_.close(next());
    origin_ = goal_ = now;
    taken_ = 0;
    const double wanted = std::min({dt_, stage_.adaptive().max_dt, stop - now});
    const StepLimit limit = integrator_.limit(next(), wanted / 2);
    double dt = std::min(wanted, 2 * limit.advised);
    for (bool is_retry = false;; is_retry = true) {
      require_progress(dt, now);
      plan_steps(dt, stop, limit.horizon);
      dt = whole().dt();
      std::vector<Field> before = doubling_.copy();
      const double ratio = error_ratio(doubling_.try_step(whole()));
      const double factor =
          std::clamp(StepLimit::kSafety * std::pow(ratio, -1.0 / (integrator_.order() + 1)),
                     kSharpestCut, is_retry ? 1 : kFastestGrowth);
      // A step that was cut short, to land on an output, says nothing against a longer one.
      dt_ = factor == kFastestGrowth ? std::max(dt_, dt * factor) : dt * factor;
      if (ratio <= 1) {
        taken_ = 1;
        require_no_chatter(now);
        trust_further_steps(ratio, dt);
        return;
      }
      doubling_.exchange(before);
      dt = dt_;
    }
  }

  void require_progress(double dt, double now) const {
    constexpr double kLeastShare = 1e-14;  // of the stage, below which a step is lost in rounding
    if (dt > kLeastShare * stage_.duration) return;
    throw NumericalError(fmt::format(
        "{}: the steps have shrunk to {:.2g} at t = {:g}. Either the solution blows up there, or a "
        "formula is no longer finite",
        stage_.origin, dt, stage_.start + now));
  }

  // A rate that jumps with the state may hold it on the jump, where no step is short enough.
  void require_no_chatter(double now) {
    constexpr double kTinyShare = 1e-8;  // of the stage
    constexpr Index kMostTinySteps = 20'000;
    const bool is_tiny = dt_ < kTinyShare * std::min(stage_.duration, now);
    tiny_steps_ = is_tiny ? tiny_steps_ + 1 : std::max(tiny_steps_ - 1, Index{0});
    if (tiny_steps_ <= kMostTinySteps) return;
    throw NumericalError(fmt::format(
        "{}: the steps have stayed near {:.2g} at t = {:g}, which is too short to go on. If a rate "
        "jumps with the state, as sign() does, smooth it or give dt",
        stage_.origin, dt_, stage_.start + now));
  }

  // Plans equal steps of at most `dt` from the origin. Those that may go without an estimate of
  // their own hide nothing that a formula does in time, and stay within the limit's horizon.
  void plan_steps(double dt, double stop, double horizon) {
    const double most =
        std::min(stop - origin_, std::clamp(horizon, dt, dt * static_cast<double>(1 + run_)));
    const double resolved = time_.longest_step(origin_, most);
    goal_ = resolved < most ? std::min(origin_ + resolved, stop) : stop;
    planned_ = std::max(static_cast<Index>(std::ceil((goal_ - origin_) / dt - 1e-9)), Index{1});
    trusted_ = std::min(planned_, static_cast<Index>(resolved / whole().dt() + 1e-9));
  }

  // While the error keeps its proportion to the step, ever longer runs go without an estimate.
  void trust_further_steps(double ratio, double dt) {
    const double constant = ratio / std::pow(dt, integrator_.order() + 1);
    const bool is_steady = ratio * stage_.adaptive().tolerance > kRoundings * rounding_ &&
                           constant < 2 * error_constant_ && error_constant_ < 2 * constant;
    error_constant_ = constant;
    run_ = is_steady ? std::min(2 * run_ + 1, integrator_.most_unestimated_steps()) : 0;
    if (!is_steady) trusted_ = 0;
  }

  // The error of the worst field over what the tolerance allows it. A field that starts from 0 errs
  // by the same share of itself however short the step, so it is measured against the size that a
  // longer trial has shown it to reach.
  double error_ratio(const StepDoubling::Trial& trial) {
    constexpr double kForeseenShare = 1e-3;
    const StepDoubling::Differences differences = only(trial.differences);
    const double largest = std::ranges::max(differences, {}, &StepDoubling::Difference::size).size;
    double worst = 0;
    for (std::size_t i = 0; const auto& [size, difference] : differences) {
      if (!std::isfinite(size + difference)) return StepLimit::kNone;
      double& foreseen = foreseen_sizes_[i++];
      if (foreseen == 0 && difference < size) foreseen = kForeseenShare * size;
      const double allowed =
          stage_.adaptive().tolerance * std::max(size, foreseen) + kRoundings * rounding_ * largest;
      const double error = difference / (std::exp2(integrator_.order()) - 1);
      if (error > 0) worst = std::max(worst, error / allowed);
    }
    return worst;
  }

  TimeResolution time_;
  double rounding_;
  StepDoubling doubling_;

  double dt_ = stage_.duration;  // what the error allows
  // The plan: so many equal steps from the origin to the goal, of which `taken_` are done, and
  // `trusted_` need no further estimate.
  double origin_;
  double goal_;
  Index planned_ = 1;
  Index taken_ = 0;
  Index trusted_ = 0;
  Index tiny_steps_ = 0;       // how many more of the latest steps were tiny than not
  Index run_ = 0;              // how many steps may follow the next estimate
  double error_constant_ = 0;  // the last error ratio, over the power of dt with which it grows
  std::vector<double> foreseen_sizes_;  // by field
};

}  // namespace

std::unique_ptr<StepControl> make_adaptive_steps(const StepControl::Inputs& inputs) {
  return std::make_unique<AdaptiveStepControl>(inputs);
}

}  // namespace quench

// The steps of a stage with a dt. Each of the deck's steps is divided into equal parts: as many as
// the method's limit, the formulas of time and the method's error ask for, which is usually one.
// Positions still count the deck's steps, so no output moves.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "solvers/base/errors.hpp"
#include "solvers/integrators/step_control.hpp"
#include "solvers/integrators/step_doubling.hpp"
#include "solvers/stage/time_resolution.hpp"

namespace quench {
namespace {

class DividedSteps final : public StepControl {
 public:
  explicit DividedSteps(const Inputs& inputs)
      : StepControl(inputs),
        domain_(inputs.domain),
        notices_(inputs.notices),
        time_(inputs.formulas, stage_),
        rounding_(epsilon(inputs.domain.precision())),
        part_(stage_.evolves() ? std::llround(inputs.start.elapsed / stage_.dt()) : 0) {}

  [[nodiscard]] double position() const override { return next().position(); }
  [[nodiscard]] Steps next() const override { return {&stage_, 0, 1, parts_, part_, step()}; }

  void plan() override {
    if (finished()) return;
    if (step() >= next_limit_step_) measure_limit();
    if (part_ / parts_ >= for_time_.until) resolve_time();
    const Index wanted = wanted_parts();
    const bool is_at_whole_step = part_ % parts_ == 0;
    if (wanted > parts_) {
      divide(is_at_whole_step ? wanted : parts_ * ceil_div(wanted, parts_));
    } else if (wanted < parts_ && is_at_whole_step) {
      divide(wanted);
    }
    if (has_trials_ && !doubling_ && integrator_.needs_error_estimate(next()))
      doubling_.emplace(domain_, integrator_);
  }

  RestartState restart_state() override {
    return RestartState{.numbers = {{"steps.parts", &parts_},
                                    {"steps.part", &part_},
                                    {"steps.first_parts", &first_parts_},
                                    {"steps.for_limit", &for_limit_},
                                    {"steps.for_error", &for_error_},
                                    {"steps.next_look", &next_limit_step_},
                                    {"steps.next_trial", &next_trial_}}}
        .made_optional();
  }

 private:
  static constexpr double kMostSteps = 1e12;

  [[nodiscard]] Index wanted_parts() const {
    return std::max({for_limit_, for_error_, for_time_.parts});
  }

  Index take_some(Index most, double stop) override {
    plan();
    if (has_trials_ && step() >= next_trial_ && try_step()) return 1;
    const Index whole_step = part_ / parts_;
    const Index end = std::min(wanted_parts() < parts_ ? whole_step + 1 : for_time_.until,
                               static_cast<Index>(std::ceil(stop)));
    Index count = std::min({most, end * parts_ - part_, next_limit_step_ - step()});
    if (has_trials_) count = std::min(count, next_trial_ - step());
    integrator_.take(next(), count);
    part_ += count;
    return count;
  }

  // Asks the integrator for its limit, and decides when to ask again.
  void measure_limit() {
    constexpr double kMostTightening = 1e4;
    const double dt = stage_.dt();
    const StepLimit limit = integrator_.limit(next(), dt);
    const double advised = std::max(std::ceil(dt / limit.advised - 1e-9), 1.0);
    auto parts = static_cast<double>(for_limit_);
    if (dt / parts > limit.longest || advised < parts) parts = advised;
    const bool runs_away =
        first_parts_ > 0 && parts > kMostTightening * static_cast<double>(first_parts_);
    if (runs_away || parts * stage_.end() > kMostSteps) {
      throw NumericalError(fmt::format(
          "{}: at t = {:g}, a step above {:.3g} would {}, which is too short to go on. {}",
          stage_.origin, next().clock().time, limit.longest, limit.cause,
          runs_away ? "Unless the solution itself blows up, give a smaller dt or leave dt out"
                    : "Check the sizes of the coefficients, or use fewer points"));
    }
    for_limit_ = static_cast<Index>(parts);
    if (first_parts_ == 0) first_parts_ = for_limit_;
    cause_ = limit.cause;
    const double steps = std::round(limit.horizon / dt * static_cast<double>(wanted_parts()));
    next_limit_step_ = step() + static_cast<Index>(std::clamp(steps, 1.0, kMostSteps));
  }

  void resolve_time() {
    constexpr Index kMostPartsForTime = 1'000'000;
    for_time_ = time_.division_at(part_ / parts_);
    if (for_time_.parts <= kMostPartsForTime) return;
    if (!stage_.checks[Check::kSampling]) {
      for_time_.parts = 1;
      return;
    }
    throw NumericalError(stage_.checks.message(
        stage_.origin,
        {Check::kSampling, 1,
         fmt::format("soon after t = {:g}, a formula has a pole, or a feature under a "
                     "millionth of dt. If it stays finite, leave dt out",
                     next().clock().time)}));
  }

  void divide(Index parts) {
    integrator_.close(next());
    part_ = part_ % parts_ == 0 ? part_ / parts_ * parts : part_ * (parts / parts_);
    const bool is_first = parts_ == 1 && !std::exchange(has_told_, true);
    parts_ = parts;
    if (!is_first) return;
    const char* cause = for_error_ == parts ? "be inaccurate" : "miss what a formula does in time";
    notices_.push_back(
        fmt::format("From t = {:g}, dt = {:g} is divided into {} steps, because it would {}",
                    next().clock().time, stage_.dt(), parts, for_limit_ == parts ? cause_ : cause));
  }

  // Takes one step by step doubling, unless the method has no use for that, and says whether it
  // did. If as many such steps as have led here would add up to a visible error, it keeps the
  // halves and shortens the steps. Otherwise it keeps the whole step, and leaves no trace but that
  // of closing the state.
  bool try_step() {
    // Once dt has proved too long there is no step count to keep, so the bound is tighter.
    const double visible_error = for_error_ > 1 ? 0.004 : 0.02;
    constexpr Index kMostPartsForError = 64;  // a formula that jumps is not cured by any number
    constexpr Index kLeastCounted = 6;  // the estimate falls short for a step that is far too long
    const Steps steps = next();
    if (!integrator_.needs_error_estimate(steps)) {
      next_trial_ = after_pause(3);
      return false;
    }
    integrator_.close(steps);
    StepDoubling::Trial trial = doubling_.value().try_step(steps);
    const ByMember<double> excesses = for_members(domain_.members(), [&](Index member) {
      return relative_error(trial.differences[member]) *
             static_cast<double>(std::max(part_ + 1, kLeastCounted)) / visible_error;
    });
    const double excess = largest_of(excesses);
    const double finer = std::pow(excess, 1.0 / integrator_.order());
    if (excess > 1) {
      const double parts = std::ceil(static_cast<double>(parts_) * finer / StepLimit::kSafety);
      for_error_ =
          static_cast<Index>(std::min(parts, static_cast<double>(kMostPartsForError * for_limit_)));
    } else {
      doubling_->exchange(trial.whole);
      // Twice the step that would just do leaves a margin against going to and fro.
      const double parts = std::ceil(2 * finer * static_cast<double>(parts_));
      if (parts < static_cast<double>(for_error_))
        for_error_ = std::max(static_cast<Index>(parts), Index{1});
    }
    next_trial_ = trial_after(excess);
    // Each member must have its trials where its own run would, if they leave a trace in it.
    if (wanted_parts() == 1 && integrator_.closing_leaves_trace() &&
        trial_after(std::ranges::min(excesses)) != next_trial_)
      throw NumericalError(stage_.origin + ": the members of a batch need steps of their own");
    ++part_;
    return true;
  }

  // The step of the next trial, given the excess of this one's error.
  [[nodiscard]] Index trial_after(double excess) const {
    // On a GPU, a trial moves the fields, so a small grid's launch graphs must be made again.
    if (excess < 1e-3) return 8 * step() + 1;
    return after_pause(excess < 0.03 ? 1 : 0.25);
  }

  [[nodiscard]] Index after_pause(double share_of_steps_so_far) const {
    constexpr Index kLongestPause = 1024;
    const auto pause = static_cast<Index>(share_of_steps_so_far * static_cast<double>(step()));
    return step() + std::clamp(pause, Index{1}, kLongestPause);
  }

  // The whole step's error in the worst field. A field that is faint beside the others is measured
  // against a share of them: at first it may rise from 0, and later it may be their rounding.
  [[nodiscard]] double relative_error(const StepDoubling::Differences& differences) const {
    constexpr double kRoundings = 16;
    const double faint = step() == 0 ? 1e-3 : 1e-9;
    const double largest = std::ranges::max(differences, {}, &StepDoubling::Difference::size).size;
    double worst = 0;
    for (const auto& [size, difference] : differences) {
      const double error =
          (difference - kRoundings * rounding_ * largest) / std::max(size, faint * largest);
      worst = std::fmax(worst, error);
    }
    return worst;
  }

  Domain& domain_;
  std::vector<std::string>& notices_;
  TimeResolution time_;
  double rounding_;
  bool has_trials_ = copies(stage_) > 0;
  std::optional<StepDoubling> doubling_;  // made once the integrator has a use for it

  Index parts_ = 1;  // of each of the deck's steps
  Index part_;       // the position, in those parts
  // The parts that each of the three reasons asks for.
  Index for_limit_ = 1;
  Index for_error_ = 1;
  TimeResolution::Division for_time_{1, 0};
  Index first_parts_ = 0;  // what the limit asked for at first
  const char* cause_ = "";
  bool has_told_ = false;
  // The steps before which the limit and the error are next measured.
  Index next_limit_step_ = 0;
  Index next_trial_ = 0;
};

}  // namespace

std::unique_ptr<StepControl> make_divided_steps(const StepControl::Inputs& inputs) {
  return std::make_unique<DividedSteps>(inputs);
}

}  // namespace quench

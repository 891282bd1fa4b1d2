// Chooses the steps of RKL2 and of the implicit method, and which of the two takes each. Both carry
// the same state from step to step, so either can follow the other, also across a checkpoint.
// Only fixed steps of RKL2 take a batch.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "solvers/fields/room.hpp"
#include "solvers/heat/evolution/chatter.hpp"
#include "solvers/heat/evolution/implicit_step.hpp"
#include "solvers/heat/evolution/rkl2.hpp"
#include "solvers/heat/stage/steppers.hpp"
#include "solvers/integrators/forcing.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench::heat {

namespace {

class SecondOrderSteps final : public HeatStepper {
 public:
  // `reserved` are the fields that the domain has been asked for.
  SecondOrderSteps(StageContext& context, const StartPoint& start, FieldCount reserved)
      : HeatStepper(context, start.step), reserved_(reserved), elapsed_(start.elapsed) {
    if (is_implicit_) {
      implicit_.emplace(context);
    } else {
      rkl2_.emplace(context);
    }
    if (start.saved != nullptr) rate_ = domain_.make_field(kReal);
    if (restores(start)) {
      control_.set_looseness(chatter_.looseness());
      // An earlier release may have bounded the stiffness lower, so a checkpoint's is measured
      // anew.
      if (!context.stiffness_varies()) stiffnesses_ = context.stiffnesses(now());
      return;
    }
    stiffnesses_ = context.stiffnesses(forcing_.after(elapsed_));
    find_rate();
  }

  [[nodiscard]] double position() const override {
    return stage_.is_adaptive() ? elapsed_ : static_cast<double>(step_);
  }
  [[nodiscard]] double steps_per_evaluation() const override {
    return rkl2_ ? static_cast<double>(step_) / static_cast<double>(stages_taken_) : 1;
  }
  [[nodiscard]] bool heeds_stops() const override { return stage_.is_adaptive(); }
  void stop_at(double position) override { stop_ = position; }

  void advance(Index steps) override {
    for (; steps > 0 && position() < stop_; --steps, ++step_) {
      if (stage_.is_adaptive()) {
        step_towards(stop_, true);
        continue;
      }
      const double goal = stage_.clock_at(position() + 1).stage_time;
      const bool follows_forcing = forcing_.whole_steps(step_) == 0;
      while (elapsed_ < goal) step_towards(goal, follows_forcing);
    }
  }

  RestartState restart_state() override {
    RestartState own{{{"rate", &rate_}}};
    for (double& stiffness : stiffnesses_) own.add_member({{"stiffness", &stiffness}});
    RestartState choices{.numbers = {{"steps.is_implicit", &is_implicit_},
                                     {"steps.rate_is_implied", &rate_is_implied_},
                                     {"steps.converging_dt", &converging_dt_},
                                     {"steps.next_try", &next_try_},
                                     {"steps.end_of_try", &end_of_try_},
                                     {"steps.told_of_implicit", &told_of_implicit_},
                                     {"steps.told_of_division", &told_of_division_},
                                     {"steps.told_of_split", &told_of_split_}}};
    return own.add(choices.made_optional())
        .add(context_.restart_state())
        .add(control_.restart_state())
        .add(chatter_.restart_state());
  }

 private:
  // How accurately the implicit stages are solved, in a stage that has a dt and so no tolerance.
  static constexpr double kToleranceOfFixedSteps = 1e-8;

  [[nodiscard]] Clock now() const { return {stage_.start + elapsed_, elapsed_}; }
  [[nodiscard]] double margin() const { return context_.stiffness_varies() ? 1.2 : 1.02; }
  // Rounding errors grow as the square of RKL2's number of stages, so a longer step is split.
  [[nodiscard]] Rkl2Coefficients widest_scheme() const {
    return Rkl2Coefficients(domain_.precision() == Precision::kDouble ? 201 : 41);
  }

  void take(StepTrial trial) {
    context_.u() = std::move(trial.u);
    rate_ = std::move(trial.rate);
    context_.peak() = std::move(trial.peak);
    if (is_implicit_ || stage_.is_adaptive())
      control_.note_values(trial.results[kLeastState], trial.results[kMostState]);
    if (!is_implicit_ && context_.stiffness_varies()) stiffnesses_ = trial.results.all(kStiffness);
  }

  // Finds the rate with which the next step begins.
  void find_rate() {
    const Clock clock = forcing_.after(elapsed_);
    take(is_implicit_ ? implicit_.value().evaluate(clock) : rkl2_.value().evaluate(clock));
    rate_is_implied_ = false;
  }

  // The stages that RKL2 needs to cover that time.
  [[nodiscard]] double stages_for(double dt) const {
    const Rkl2Coefficients widest = widest_scheme();
    const double stiff_step = margin() * largest_of(stiffnesses_) * dt;
    return std::max(std::sqrt(2 * stiff_step),
                    widest.stages() * stiff_step / widest.stability_bound());
  }

  // The cost of an implicit step, in stages of RKL2. It is a constant, so that the choice is the
  // same on every device.
  [[nodiscard]] double implicit_cost() const {
    return has_nonlinear_enthalpy(balance_) ? 300 : 120;
  }

  // Whether implicit steps of up to `dt` save enough in the rest of the stage to pay for their
  // set-up. The way back to RKL2 is at half their cost, because they are also longer than its own.
  bool is_implicit_cheaper(double dt, double goal) {
    constexpr double kSetUp = 5000;  // in stages
    const double cost = is_implicit_ ? implicit_cost() / 2 : implicit_cost();
    dt = std::min({dt, stage_.adaptive().max_dt, goal - elapsed_});
    if (!(stages_for(dt) > cost)) return false;
    dt = forcing_.longest_step(elapsed_, dt);
    const double saving = (stages_for(dt) - cost) * (stage_.duration - elapsed_) / dt;
    return saving > (told_of_implicit_ ? 0 : kSetUp);
  }

  // In single precision, rounding swamps the error estimate of RKL2 long before its steps cost as
  // much as implicit ones. So a few of those are tried, ever more rarely, to see how long they get.
  bool tries_implicit(double goal) {
    constexpr double kStagesThatRound = 16;
    constexpr Index kTriedSteps = 6;
    constexpr Index kRarer = 4;
    if (domain_.precision() == Precision::kDouble) return false;
    if (!is_implicit_ && step_ >= next_try_ && stages_for(control_.next_dt()) > kStagesThatRound &&
        is_implicit_cheaper(stage_.duration, goal)) {
      end_of_try_ = step_ + kTriedSteps;
      next_try_ = kRarer * step_;
    }
    return step_ < end_of_try_;
  }

  // A stage that names no method takes the memory for implicit steps only once it wants them, and
  // stays with RKL2 if that memory is not there.
  bool prepares_implicit() {
    if (implicit_ || lacks_memory_) return !lacks_memory_;
    const int fields = ImplicitStep::kHeldFields;
    const Index bytes = (fields + Multigrid::kArraysOfCoarseLevel) * domain_.field_bytes(kReal);
    lacks_memory_ = !has_room_for(domain_, bytes);
    if (lacks_memory_) {
      notices_.push_back(fmt::format(
          "From t = {:g}, implicit steps would cost less than RKL2's, but do not fit in memory",
          now().time));
      return false;
    }
    domain_.reserve_fields(reserved_ + FieldCount{fields});
    implicit_.emplace(context_);
    return true;
  }

  void choose_method(double goal) {
    if (method_ != Method::kCheaper || !stage_.is_adaptive()) {
      is_implicit_ = method_ == Method::kImplicit;
    } else {
      const bool has_measured_error = std::isfinite(control_.next_dt());
      is_implicit_ = has_measured_error &&
                     (tries_implicit(goal) || is_implicit_cheaper(control_.next_dt(), goal)) &&
                     prepares_implicit();
      if (is_implicit_ && !std::exchange(told_of_implicit_, true)) {
        notices_.push_back(
            fmt::format("From t = {:g}, the steps are implicit wherever that costs less than RKL2",
                        now().time));
      }
    }
    if (!is_implicit_ && rate_is_implied_) find_rate();
  }

  // The next step, of at most `longest`. Its length divides the way to the goal evenly, unless the
  // formulas ask for less. The second number is where it ends.
  std::pair<StepSpan, double> plan(double goal, double longest, bool follows_forcing) {
    if (stage_.is_adaptive())
      longest = std::min({longest, control_.next_dt(), stage_.adaptive().max_dt});
    const double shortest = 8 * epsilon(Precision::kDouble) * std::max(elapsed_, 1e-12 * goal);
    if (!(longest > shortest)) fail();
    const double steps = std::max(std::ceil((goal - elapsed_) / longest * (1 - 1e-12)), 1.0);
    const double even = (goal - elapsed_) / steps;
    const double dt = follows_forcing ? forcing_.longest_step(elapsed_, even) : even;
    const double end = steps == 1 && dt == even ? goal : elapsed_ + dt;
    if (dt < even && !stage_.is_adaptive() && !std::exchange(told_of_division_, true))
      notices_.push_back(forcing_.division_notice(step_));
    return {{elapsed_, dt, forcing_.before(end)}, end};
  }

  [[noreturn]] void fail() { context_.fail(now(), "no step is short enough to follow T"); }

  void note_trial(bool is_rough) {
    if (!switches_) return;
    if (auto notice = chatter_.note_trial(is_rough, elapsed_)) notices_.push_back(*notice);
    control_.set_looseness(chatter_.looseness());
  }

  // Takes the step if its error is small enough, and says whether it did.
  bool judge(StepTrial trial, const StepSpan& span, double end) {
    if (stage_.is_adaptive()) {
      const Results& results = trial.results;
      const bool accepted = control_.accepts(
          {span.dt, ErrorNorm(balance_)(results), results[kLeastState], results[kMostState]});
      note_trial(ErrorNorm::is_rough(results));
      if (!accepted) return false;
      // A runaway must be stopped before the squares of the errors overflow, or the steps would
      // creep.
      constexpr double kRunaway = 1e100;
      if (std::max(results[kMostState], -results[kLeastState]) > kRunaway)
        context_.fail(now(), "T grows without bound");
    }
    take(std::move(trial));
    elapsed_ = end;
    rate_is_implied_ = is_implicit_;
    context_.after_step(span.end);
    return true;
  }

  // Whether the material of any member has stiffened too much during a step, whose `stiffnesses`
  // then rise. The stiffness after an unstable step may be wildly high or NaN, so it is capped.
  static bool has_stiffened(const Results& results, std::span<const Rkl2Coefficients> schemes,
                            double dt, ByMember<double>& stiffnesses) {
    bool any = false;
    for (Index member = 0; member < results.members; ++member) {
      const double found = results.of(member)[kStiffness];
      if (found * dt <= schemes[member].stability_bound()) continue;
      const double most = 4 * schemes[member].stability_bound() / dt;
      stiffnesses[member] = found < most ? found : most;
      any = true;
    }
    return any;
  }

  // Says once that a fixed step is longer than the widest scheme's.
  void tell_of_split(double longest) {
    if (stage_.is_adaptive() || longest >= stage_.dt() || std::exchange(told_of_split_, true))
      return;
    notices_.push_back(fmt::format(
        "From t = {:g}, dt = {:g} is divided{}, because RKL2 would need more than {} stages",
        now().time, stage_.dt(), domain_.members() > 1 ? " for all members of a batch" : "",
        widest_scheme().stages()));
  }

  // Tries a step of RKL2, and says whether it was taken. Each member's step is made stable for its
  // entry of `stiffnesses`, which rises if it proves too small.
  bool try_rkl2(double goal, bool follows_forcing, ByMember<double>& stiffnesses) {
    const double longest = widest_scheme().stability_bound() / (margin() * largest_of(stiffnesses));
    const auto [span, end] = plan(goal, longest, follows_forcing);
    if (end < goal) tell_of_split(longest);
    const auto schemes = for_members(domain_.members(), [&, dt = span.dt](Index member) {
      return Rkl2Coefficients::stable_for(margin() * stiffnesses[member] * dt);
    });
    StepTrial trial = rkl2_.value().attempt(span, schemes, rate_);
    stages_taken_ += std::ranges::max(schemes, {}, &Rkl2Coefficients::stages).stages();
    if (context_.stiffness_varies() && has_stiffened(trial.results, schemes, span.dt, stiffnesses))
      return false;
    return judge(std::move(trial), span, end);
  }

  [[nodiscard]] ImplicitStep::Accuracy accuracy() const {
    constexpr double kShareOfError = 0.1;
    const double allowed = control_.allowed_error();
    const bool takes_ripple = switches_ && !stage_.is_adaptive();
    return {kShareOfError * allowed, kShareOfError * control_.tolerance(),
            takes_ripple ? allowed * Chatter::kLoosestTolerance / control_.tolerance() : allowed};
  }

  bool try_implicit(double goal, bool follows_forcing) {
    constexpr double kCut = 0.25;
    constexpr double kRegrowth = 1.25;
    const auto [span, end] = plan(goal, converging_dt_, follows_forcing);
    std::optional<StepTrial> trial =
        implicit_.value().attempt(span, rate_, rate_is_implied_, accuracy());
    if (!trial) {
      converging_dt_ = kCut * span.dt;
      control_.note_failure(span.dt);
      note_trial(true);
      if (!stage_.is_adaptive() && !std::exchange(told_of_division_, true)) {
        notices_.push_back(fmt::format(
            "From t = {:g}, dt = {:g} is divided wherever an implicit step does not converge",
            now().time, stage_.dt()));
      }
      return false;
    }
    if (!stage_.is_adaptive()) note_trial(converging_dt_ < stage_.dt());
    if (!judge(std::move(*trial), span, end)) return false;
    converging_dt_ = std::min(kRegrowth * converging_dt_, kNoLimit);
    if (rkl2_ && context_.stiffness_varies()) stiffnesses_ = context_.stiffnesses(span.end);
    return true;
  }

  // Takes one step, after any that are rejected.
  void step_towards(double goal, bool follows_forcing) {
    constexpr int kMostFixedRetries = 12;
    choose_method(goal);
    if (forcing_.jumps_at(elapsed_)) find_rate();
    ByMember<double> stiffnesses = stiffnesses_;
    for (int retries = 0; is_implicit_ ? !try_implicit(goal, follows_forcing)
                                       : !try_rkl2(goal, follows_forcing, stiffnesses);
         ++retries) {
      if (!stage_.is_adaptive() && !is_implicit_ && retries >= kMostFixedRetries) fail();
    }
  }

  static constexpr double kNoLimit = std::numeric_limits<double>::max();

  FieldCount reserved_;
  Method method_ = context_.model().method;
  std::optional<Rkl2Step> rkl2_;
  std::optional<ImplicitStep> implicit_;
  Forcing forcing_{parts_of(context_.model().formulas()), stage_};
  StepController control_{
      stage_.is_adaptive() ? stage_.adaptive().tolerance : kToleranceOfFixedSteps,
      context_.reference(), domain_.precision(), stage_.duration};
  bool switches_ = switches_with_state(context_.model(), stage_);
  Chatter chatter_{stage_,
                   stage_.is_adaptive() ? control_.tolerance() : Chatter::kLoosestTolerance};

  Field rate_;                    // du/dt in the present state
  bool rate_is_implied_ = false;  // whether it comes from an implicit stage, and not from the flows
  bool is_implicit_ = method_ == Method::kImplicit;
  ByMember<double> stiffnesses_ = ByMember<double>(domain_.members());
  double converging_dt_ = kNoLimit;  // the longest implicit step that is expected to converge
  double elapsed_;
  double stop_ = stage_.end();
  Index stages_taken_ = 0;
  Index next_try_ = 100;  // the steps at which implicit ones are next tried, and at which that ends
  Index end_of_try_ = 0;
  bool lacks_memory_ = false;
  bool told_of_implicit_ = false;
  bool told_of_division_ = false;
  bool told_of_split_ = false;
};

}  // namespace

// The one field that either method holds between steps is the rate.
StepperRecipe second_order_recipe(const HeatProblem& problem, std::size_t stage) {
  const auto make = [&problem, stage](StageContext& context, const StartPoint& start) {
    return std::make_unique<SecondOrderSteps>(context, start, problem.fields_needed(stage));
  };
  if (problem.models[stage].method != Method::kImplicit)
    return {.held = 1, .temporary = Rkl2Step::kTemporaryFields, .restart = 1, .make = make};
  return {.held = 1 + ImplicitStep::kHeldFields,
          .temporary = ImplicitStep::kTemporaryFields,
          .restart = 1,
          .make = make,
          .uses_multigrid = true};
}

}  // namespace quench::heat

// Forward Euler, with several steps fused into one kernel where the back end gains by that.
// Adaptive steps follow the CFL limit, dt < 2 / stiffness, and what the formulas do in time. They
// take the formulas at their middle, as do the parts of a fixed step that is divided, so that the
// heat of a pulse is right to second order.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "solvers/base/errors.hpp"
#include "solvers/heat/stage/checks.hpp"
#include "solvers/heat/stage/steppers.hpp"
#include "solvers/integrators/forcing.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench::heat {

namespace {

constexpr ArrayArg kNext = ArrayArg::field("next", kReal);
constexpr ArrayArg kNextPeak = ArrayArg::field("next_peak", kReal);

// At the CFL limit itself, the finest mode would never decay.
constexpr double kShareOfLimit = 0.95;
constexpr double kSharpestCut = 4;  // the factor by which a rejected step shrinks at most

// Whether any formula but a held temperature depends on time.
bool has_supply_of_time(Model model) {
  for (Face& face : model.faces) face.temperature.reset();
  return std::ranges::any_of(
      model.formulas(), [](const Formula& formula) { return formula.value.re.uses().scalars; });
}

class Euler final : public HeatStepper {
 public:
  // Throws an InputError if the stage's fixed dt is unstable.
  Euler(StageContext& context, const StartPoint& start)
      : HeatStepper(context, start.step),
        from_(stage_.is_adaptive() ? start.elapsed : 0),
        stop_(stage_.is_adaptive() ? start.elapsed : stage_.end()),
        taken_(stage_.is_adaptive() ? 0 : start.step) {
    if (restores(start) && context.stiffness_varies()) return;
    // An earlier release may have bounded the stiffness lower, so a checkpoint's plan is checked
    // against today's bound.
    const double saved =
        std::exchange(stiffness_, context.stiffness(forcing_.after(clock().stage_time)));
    if (stage_.is_adaptive() && taken_ < planned_ && stiffness_ * kShareOfLimit > saved)
      plan_way_to(stop_);
    if (const auto message = unstable_step(stage_, context.model(), stiffness_))
      throw InputError(*message);
  }

  [[nodiscard]] double position() const override { return position_after(taken_); }

  [[nodiscard]] bool heeds_stops() const override { return stage_.is_adaptive(); }
  void stop_at(double position) override { goal_ = position; }

  void advance(Index steps) override {
    const Index last = step_ + steps;
    while (step_ < last && position() < goal_) {
      if (stage_.is_adaptive()) {
        take_adaptive_steps(last - step_);
      } else {
        take_fixed_steps(last - step_);
      }
    }
  }

  RestartState restart_state() override {
    if (!stage_.is_adaptive()) {
      return context_.restart_state().add(RestartState{
          .numbers = {{"steps.told_of_division",
                       &told_of_division_}}}.made_optional());
    }
    return context_.restart_state().add({.numbers = {{"stiffness", &stiffness_},
                                                     {"from", &from_},
                                                     {"stop", &stop_},
                                                     {"planned", &planned_},
                                                     {"taken", &taken_},
                                                     {"dt", &dt_}}});
  }

 private:
  ByMember<DiagnosticsRow> measure() override {
    ByMember<DiagnosticsRow> rows = context_.diagnose(clock());
    if (stage_.is_adaptive() || !context_.stiffness_varies() || finished()) return rows;
    if (const auto message = unstable_step(stage_, context_.model(), context_.stiffness(clock())))
      throw NumericalError(fmt::format("at t = {:g}, {}", clock().time, *message));
    return rows;
  }

  // u' = u + dt rate(u, t) and peak' = max(peak, T), `depth` times over.
  [[nodiscard]] StencilKernelSpec describe(int depth) const {
    StencilKernelSpec spec{
        {.name = fmt::format("euler_{}_steps", depth), .arithmetic = domain_.precision()}};
    Expr u = kU.re();
    Expr peak = kPeak.re();
    for (int step = 0; step < depth; ++step) {
      if (step > 0) {
        u = spec.add_temporary(u);
        if (context_.keeps_peak()) peak = spec.add_temporary(peak);
      }
      const auto now = [&](const Expr& expr) { return at_state(expr, u, peak, step); };
      std::tie(u, peak) = std::pair(
          fma(kDt * now(balance_.rate_factor), now(balance_.scaled_rhs), u), now(balance_.peak));
    }
    spec.map.outputs = {{kNext, u}};
    if (context_.keeps_peak()) spec.map.outputs.push_back({kNextPeak, peak});
    return spec;
  }

  [[nodiscard]] double position_after(Index steps) const {
    if (steps == planned_) return stop_;
    return from_ + static_cast<double>(steps) * (stage_.is_adaptive() ? dt_ : 1);
  }

  // Divides the way to `stop` into equal stable steps.
  void plan_way_to(double stop) {
    constexpr double kMostSteps = 1e12;
    from_ = position();
    const double longest = std::min(kShareOfLimit * 2 / stiffness_, stage_.adaptive().max_dt);
    const double steps = std::ceil((stop - from_) / longest * (1 - 1e-12));
    if (std::isnan(steps) || steps < 0 || steps > kMostSteps)
      context_.fail(clock(), "the stable step has shrunk to nothing");
    stop_ = stop;
    planned_ = std::max(static_cast<Index>(steps), Index{1});
    taken_ = 0;
    dt_ = (stop - from_) / static_cast<double>(planned_);
  }

  // The end of the longest span towards `goal` that the formulas allow.
  double end_of_span(double from, double goal) {
    const double span = forcing_.longest_step(from, goal - from);
    return span < goal - from ? std::min(from + span, goal) : goal;
  }

  void exchange_state(std::array<Field, 2>& other) {
    std::swap(context_.u(), other[0]);
    std::swap(context_.peak(), other[1]);
  }

  // Runs the kernel of `depth` steps, and gives the u and the peak that it replaced.
  std::array<Field, 2> run(Index depth, double dt, const Bindings& clocks) {
    std::array other{domain_.make_field(kReal), context_.make_peak()};
    context_.integrate(clocks);
    kernels_.at(depth).run(
        context_.bindings({{kNext, other[0]}, {kNextPeak, other[1]}, {kDt, dt}, clocks}));
    exchange_state(other);
    return other;
  }

  // Takes `depth` of the planned steps in one kernel.
  std::array<Field, 2> run_planned(Index depth) {
    const double delay = samples_middle_ ? dt_ / 2 : 0;
    Bindings clocks;
    for (int step = 0; step < depth; ++step)
      clocks.add({stage_.clock_at(position_after(taken_ + step) + delay), step});
    taken_ += depth;
    step_ += depth;
    return run(depth, dt_, clocks);
  }

  void report_step(double elapsed) {
    context_.after_step(context_.watches_each_step() ? forcing_.before(elapsed)
                                                     : Clock{stage_.start + elapsed, elapsed});
  }

  void take_planned_steps(Index count) {
    while (count > 0) {
      const Index depth = kernels_.lower_bound(count)->first;
      run_planned(depth);
      report_step(clock().stage_time);
      count -= depth;
    }
  }

  // Takes at least one adaptive step, and at most `most`.
  void take_adaptive_steps(Index most) {
    // A job that resumes with other output may have to stop short of the plan.
    if (taken_ == planned_ || stop_ > goal_) plan_way_to(end_of_span(position(), goal_));
    if (has_moving_limit_) {
      step_within_moving_limit();
    } else {
      take_planned_steps(std::min(most, planned_ - taken_));
    }
  }

  // Takes at least one of the deck's steps, and at most `most`. The parts of a divided step count
  // as one.
  void take_fixed_steps(Index most) {
    const Index whole = forcing_.whole_steps(step_);
    if (whole > 0) {
      take_planned_steps(std::min({most, whole, static_cast<Index>(std::ceil(goal_)) - step_}));
      return;
    }
    const double goal = stage_.clock_at(position() + 1).stage_time;
    for (double from = clock().stage_time; from < goal;) {
      const double end = end_of_span(from, goal);
      if (end < goal && !std::exchange(told_of_division_, true))
        notices_.push_back(forcing_.division_notice(step_));
      const double middle = (from + end) / 2;
      run(1, end - from, Clock{stage_.start + middle, middle});
      report_step(end);
      from = end;
    }
    ++taken_;
    ++step_;
  }

  // A step that turns out to exceed the CFL limit of its new state is taken again, shorter.
  void step_within_moving_limit() {
    for (bool stable = false; !stable;) {
      std::array<Field, 2> before = run_planned(1);
      stiffness_ = context_.stiffness(forcing_.before(position()));
      stable = !(stiffness_ * dt_ > 2 / kShareOfLimit);
      if (!stable) {
        exchange_state(before);
        --taken_;
        --step_;
        stiffness_ = std::min(stiffness_, kSharpestCut * 2 / dt_);
      }
      before = {};  // explaining a failure needs this memory
      if (taken_ < planned_) plan_way_to(stop_);
    }
    report_step(position());
  }

  bool has_moving_limit_ = stage_.is_adaptive() && context_.stiffness_varies();
  FusedKernels kernels_ =
      context_.prepare_fused([this](int depth) { return describe(depth); },
                             has_moving_limit_ || context_.watches_each_step() ? 1 : kDeepestHalo);
  Forcing forcing_{parts_of(context_.model().formulas()), stage_};
  bool samples_middle_ =
      stage_.is_adaptive() && (!forcing_.is_plain() || has_supply_of_time(context_.model()));
  bool told_of_division_ = false;
  double goal_ = stage_.end();  // the position that no step may pass
  double stiffness_ = 0;

  // The equal steps from one position to the next stop.
  double from_;
  double stop_;
  Index planned_ = stage_.steps();
  Index taken_;
  double dt_ = stage_.dt();
};

}  // namespace

// A step writes the new state and peak beside the old ones.
StepperRecipe euler_recipe(bool keeps_peak) {
  return {
      .held = 0, .temporary = keeps_peak ? 2 : 1, .restart = 0, .make = HeatStepper::make<Euler>};
}

}  // namespace quench::heat

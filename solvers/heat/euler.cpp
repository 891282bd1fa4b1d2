// Forward Euler, with several steps fused into one kernel where the back end gains by that.
// Adaptive steps follow the CFL limit, dt < 2 / stiffness.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "solvers/base/errors.hpp"
#include "solvers/heat/checks.hpp"
#include "solvers/heat/steppers.hpp"

namespace quench::heat {

namespace {

constexpr ArrayArg kNext = ArrayArg::field("next", kReal);
constexpr ArrayArg kNextPeak = ArrayArg::field("next_peak", kReal);

// At the CFL limit itself, the finest mode would never decay.
constexpr double kShareOfLimit = 0.95;
constexpr double kSharpestCut = 4;  // the factor by which a rejected step shrinks at most

class Euler final : public HeatStepper {
 public:
  // Throws an InputError if the stage's fixed dt is unstable.
  Euler(StageContext& context, const StartPoint& start)
      : HeatStepper(context, start.step),
        from_(stage_.is_adaptive() ? start.elapsed : 0),
        stop_(stage_.is_adaptive() ? start.elapsed : stage_.end()),
        taken_(stage_.is_adaptive() ? 0 : start.step) {
    if (restores(start)) return;
    stiffness_ = context.stiffness(clock());
    if (const auto message = unstable_step(stage_, context.model(), stiffness_))
      throw InputError(*message);
  }

  [[nodiscard]] double position() const override { return position_after(taken_); }

  [[nodiscard]] bool heeds_stops() const override { return stage_.is_adaptive(); }
  void stop_at(double position) override {
    if (stage_.is_adaptive() && position != stop_) plan_way_to(position);
  }

  void advance(Index steps) override {
    for (; has_moving_limit_ && steps > 0 && taken_ < planned_; --steps) step_within_moving_limit();
    while (steps > 0 && taken_ < planned_) {
      const Index depth = kernels_.lower_bound(std::min(steps, planned_ - taken_))->first;
      run(depth);
      steps -= depth;
    }
  }

  RestartState restart_state() override {
    if (!stage_.is_adaptive()) return context_.restart_state();
    return context_.restart_state().add({.numbers = {{"stiffness", &stiffness_},
                                                     {"from", &from_},
                                                     {"stop", &stop_},
                                                     {"planned", &planned_},
                                                     {"taken", &taken_},
                                                     {"dt", &dt_}}});
  }

 private:
  DiagnosticsRow measure() override {
    DiagnosticsRow row = context_.diagnose(clock());
    if (stage_.is_adaptive() || !context_.stiffness_varies() || finished()) return row;
    if (const auto message = unstable_step(stage_, context_.model(), context_.stiffness(clock())))
      throw NumericalError(fmt::format("at t = {:g}, {}", clock().time, *message));
    return row;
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

  void exchange_state(std::array<Field, 2>& other) {
    std::swap(context_.u(), other[0]);
    std::swap(context_.peak(), other[1]);
  }

  // Takes `depth` steps in one kernel, and gives the u and the peak that they replaced.
  std::array<Field, 2> run(Index depth) {
    std::array other{domain_.make_field(kReal), context_.make_peak()};
    Bindings bindings = context_.bindings({{kNext, other[0]}, {kNextPeak, other[1]}, {kDt, dt_}});
    for (int step = 0; step < depth; ++step)
      bindings.add({stage_.clock_at(position_after(taken_ + step)), step});
    kernels_.at(depth).run(bindings);
    exchange_state(other);
    taken_ += depth;
    step_ += depth;
    return other;
  }

  // A step that turns out to exceed the CFL limit of its new state is taken again, shorter.
  void step_within_moving_limit() {
    for (bool stable = false; !stable;) {
      std::array<Field, 2> before = run(1);
      stiffness_ = context_.stiffness(clock());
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
  }

  bool has_moving_limit_ = stage_.is_adaptive() && context_.stiffness_varies();
  FusedKernels kernels_ = context_.prepare_fused([this](int depth) { return describe(depth); },
                                                 has_moving_limit_ ? 1 : kDeepestHalo);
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

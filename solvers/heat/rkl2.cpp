// Super-time-stepping by RKL2, which is stable for any dt given enough stages; see
// Rkl2Coefficients. Several stages are fused into one kernel where the back end gains by that. A
// closing kernel adds the increment and finds the new rate, which starts the next step and gives
// the error estimate.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/formula/calculus.hpp"
#include "solvers/heat/steppers.hpp"
#include "solvers/integrators/rkl2_coefficients.hpp"
#include "solvers/integrators/step_controller.hpp"

namespace quench::heat {

namespace {

// The stages read and write the last two increments.
constexpr ArrayArg kStartRate = ArrayArg::field("start_rate", kReal);
constexpr ArrayArg kPrevious = ArrayArg::field("previous", kReal);
constexpr ArrayArg kEarlier = ArrayArg::field("earlier", kReal);
constexpr ArrayArg kNewPrevious = ArrayArg::field("new_previous", kReal);
constexpr ArrayArg kNewEarlier = ArrayArg::field("new_earlier", kReal);

// Each weight has a member for every stage of a kernel. D_1 is a multiple of the start rate and is
// never stored, so the weights of the increments include a scale.
constexpr ScalarArg kScaleOfPrevious{"scale_of_previous"};
constexpr ScalarArg kOfPrevious{"of_previous"};
constexpr ScalarArg kOfEarlier{"of_earlier"};
constexpr ScalarArg kOfRate{"of_rate"};
constexpr ScalarArg kOfStartRate{"of_start_rate"};

// The arguments and results of the kernel that closes a step.
constexpr ArrayArg kIncrement = ArrayArg::field("increment", kReal);
constexpr ArrayArg kNewState = ArrayArg::field("new_state", kReal);
constexpr ArrayArg kNewRate = ArrayArg::field("new_rate", kReal);
constexpr ArrayArg kNewPeak = ArrayArg::field("new_peak", kReal);
constexpr ScalarArg kOfIncrement{"of_increment"};
constexpr ResultName kError{"error"};
constexpr ResultName kCounted{"counted"};
constexpr ResultName kLeast{"least"};
constexpr ResultName kMost{"most"};

constexpr int kMostFusedStages = 3;

// If the rate is affine in u and does not depend on time, F(u + D) = F(u) + J D, and the stages
// need not read u. This gives J D, before the rate factor, with D in place of kU.
std::optional<Expr> change_of_rhs(const FiniteVolumeBalance& balance) {
  const Expr rate = balance.rate_factor * balance.scaled_rhs;
  const auto is_peak = [](const Expr& leaf) { return kPeak.is_loaded_by(leaf); };
  if (rate.uses().scalars || depends_on(rate, is_peak) || !is_affine(rate, reads_state)) {
    return std::nullopt;
  }
  return differential(balance.scaled_rhs,
                      [](const Expr& leaf) { return reads_state(leaf) ? leaf : 0; });
}

class Rkl2 final : public HeatStepper {
 public:
  Rkl2(StageContext& context, const StartPoint& start)
      : HeatStepper(context, start.step), elapsed_(start.elapsed) {
    if (start.saved != nullptr) rate_ = domain_.make_field(kReal);
    if (restores(start)) return;
    stiffness_ = context.stiffness(clock_after(elapsed_));
    // Closing a step of no length gives the first rate.
    Trial first = close(context.u(), 0, 0, elapsed_);
    if (needs_results_) control_.note_values(first.results[kLeast], first.results[kMost]);
    take(std::move(first), elapsed_);
  }

  [[nodiscard]] double position() const override {
    return stage_.is_adaptive() ? elapsed_ : static_cast<double>(step_);
  }
  [[nodiscard]] double steps_per_evaluation() const override {
    return static_cast<double>(step_) / static_cast<double>(stages_taken_);
  }
  [[nodiscard]] bool heeds_stops() const override { return stage_.is_adaptive(); }
  void stop_at(double position) override { stop_ = position; }

  void advance(Index steps) override {
    for (; steps > 0 && position() < stop_; --steps, ++step_) {
      if (stage_.is_adaptive()) {
        step_towards(stop_);
        continue;
      }
      const double goal = stage_.clock_at(position() + 1).stage_time;
      while (elapsed_ < goal) step_towards(goal);
    }
  }

  RestartState restart_state() override {
    RestartState own{{{"rate", &rate_}}, {{"stiffness", &stiffness_}}};
    return own.add(context_.restart_state()).add(control_.restart_state());
  }

 private:
  // A step that may yet be rejected.
  struct Trial {
    Field u;
    Field rate;
    Field peak;
    Results results{};
  };

  [[nodiscard]] Clock clock_after(double elapsed) const {
    return {stage_.start + elapsed, elapsed};
  }

  // D_j = of_previous D_(j-1) + of_earlier D_(j-2) + of_rate F(u + D_(j-1)) + of_start_rate F(u),
  // for `depth` stages in a row.
  [[nodiscard]] StencilKernelSpec describe_stages(int depth) const {
    StencilKernelSpec spec{
        {.name = fmt::format("rkl2_{}_stages", depth), .arithmetic = domain_.precision()}};
    Expr previous = kPrevious.re();
    Expr earlier = kEarlier.re();
    for (int j = 0; j < depth; ++j) {
      if (j > 0) previous = spec.add_temporary(previous);

      Expr u = previous;
      if (!rhs_change_) {
        u = fma(kScaleOfPrevious[j], previous, kU.re());
        if (depth > 1) u = spec.add_temporary(u);
      }
      const auto now = [&](const Expr& expr) { return at_state(expr, u, kPeak.re(), j); };
      Expr next = kOfStartRate[j] * kStartRate.re();
      next = fma(kOfRate[j] * now(balance_.rate_factor),
                 now(rhs_change_.value_or(balance_.scaled_rhs)), next);
      next = fma(kOfPrevious[j], previous, fma(kOfEarlier[j], earlier, next));
      earlier = std::exchange(previous, next);
    }
    spec.map.outputs = {{kNewPrevious, previous}};
    if (depth > 1) spec.map.outputs.push_back({kNewEarlier, earlier});
    return spec;
  }

  // u' = u + of_increment D and rate' = F(u'), with the reductions that judge the step.
  [[nodiscard]] StencilKernelSpec describe_closing() const {
    const Expr increment = kIncrement.re();
    const Expr u = fma(kOfIncrement, increment, kU.re());
    const auto now = [&](const Expr& expr) { return at_state(expr, u); };
    const Expr rate = now(balance_.rate_factor * balance_.scaled_rhs);
    StencilKernelSpec spec{{.name = "rkl2_close", .arithmetic = domain_.precision()}};
    spec.map.outputs = {{kNewState, u}, {kNewRate, rate}};
    if (context_.keeps_peak()) spec.map.outputs.push_back({kNewPeak, now(balance_.peak)});
    if (!needs_results_) return spec;

    // The error estimate is the step's distance from the trapezoidal rule, scaled as in RKC. A
    // melting front has a kink in some cell at every step, which would dominate any norm but the L1
    // norm.
    const Expr error = 0.4 * kDt * (kStartRate.re() + rate) - 0.8 * increment;
    spec.map.reductions =
        within(balance_.inside,
               {sum_of(kError, context_.model().has_latent_heat() ? abs(error) : square(error)),
                sum_of(kCounted, 1), min_of(kLeast, u), max_of(kMost, u),
                max_of(kStiffness, context_.stiffness_varies() ? now(balance_.stiffness) : 0)});
    return spec;
  }

  // Runs the stages of one step, and gives the last increment.
  Field increment_over(double dt, const Rkl2Coefficients& scheme) {
    const auto scale = [&](int j) { return j > 1 ? 1 : j * scheme.first() * dt; };
    const auto or_start_rate = [&](Field& field) { return field ? &field : &rate_; };
    Field previous;
    Field earlier;
    for (int j = 2; j <= scheme.stages();) {
      auto& [depth, kernel] = *kernels_.lower_bound(scheme.stages() - j + 1);
      Bindings bindings = context_.bindings();
      for (int fused = 0; fused < depth; ++fused, ++j) {
        const Rkl2Coefficients::Weights w = scheme.of_stage(j);
        bindings.add({clock_after(elapsed_ + w.time * dt), fused});
        bindings.add(kScaleOfPrevious[fused], scale(j - 1));
        bindings.add(kOfPrevious[fused], w.previous * scale(j - 1));
        bindings.add(kOfEarlier[fused], w.earlier * scale(j - 2));
        bindings.add(kOfRate[fused], dt * w.rate * (rhs_change_ ? scale(j - 1) : 1));
        bindings.add(kOfStartRate[fused], dt * (rhs_change_ ? w.start + w.rate : w.start));
      }
      Field next = domain_.make_field(kReal);
      Field before_next = depth > 1 ? domain_.make_field(kReal) : Field{};
      kernel.run(bindings.add({{kStartRate, rate_},
                               {kPrevious, or_start_rate(previous)},
                               {kEarlier, or_start_rate(earlier)},
                               {kNewPrevious, next},
                               {kNewEarlier, before_next}}));
      earlier = std::move(depth > 1 ? before_next : previous);
      previous = std::move(next);
    }
    stages_taken_ += scheme.stages();
    return previous;
  }

  Trial close(Field& increment, double of_increment, double dt, double elapsed) {
    Trial trial{domain_.make_field(kReal), domain_.make_field(kReal), context_.make_peak()};
    closing_.run(context_.bindings({{kStartRate, rate_ ? rate_ : increment},
                                    {kIncrement, increment},
                                    {kNewState, trial.u},
                                    {kNewRate, trial.rate},
                                    {kNewPeak, trial.peak},
                                    {kOfIncrement, of_increment},
                                    {kDt, dt},
                                    clock_after(elapsed)}));
    if (needs_results_) trial.results = closing_.results();
    return trial;
  }

  void take(Trial trial, double elapsed) {
    context_.u() = std::move(trial.u);
    rate_ = std::move(trial.rate);
    context_.peak() = std::move(trial.peak);
    if (context_.stiffness_varies()) stiffness_ = trial.results[kStiffness];
    elapsed_ = elapsed;
  }

  // Takes one step, after any that are rejected. Its length divides the way to the goal evenly.
  void step_towards(double goal) {
    const double margin = context_.stiffness_varies() ? 1.2 : 1.02;
    // Rounding errors grow as the square of the number of stages, so a longer step is split.
    const double reach =
        Rkl2Coefficients(domain_.precision() == Precision::kDouble ? 201 : 41).reach();
    const double shortest = 8 * epsilon(Precision::kDouble) * std::max(elapsed_, 1e-12 * goal);
    constexpr int kMostFixedRetries = 12;
    double stiffness = stiffness_;
    for (int retries = 0;; ++retries) {
      double longest = reach / (margin * stiffness);
      if (stage_.is_adaptive())
        longest = std::min({longest, control_.next_dt(), stage_.adaptive().max_dt});
      if (!(longest > shortest) || (!stage_.is_adaptive() && retries > kMostFixedRetries)) {
        context_.fail(clock_after(elapsed_), "no step is short enough to follow T");
      }
      const double steps = std::max(std::ceil((goal - elapsed_) / longest * (1 - 1e-12)), 1.0);
      const double dt = (goal - elapsed_) / steps;
      const double end = steps == 1 ? goal : elapsed_ + dt;
      const Rkl2Coefficients scheme = Rkl2Coefficients::stable_for(margin * stiffness * dt);
      Field increment = increment_over(dt, scheme);
      Trial trial = close(increment, 1, dt, end);

      bool accepted = true;
      if (context_.stiffness_varies() && !(trial.results[kStiffness] * dt <= scheme.reach())) {
        // The material stiffened during the step. The stiffness after an unstable step may be
        // wildly high or NaN, so it is capped.
        accepted = false;
        const double most = 4 * scheme.reach() / dt;
        stiffness = trial.results[kStiffness] < most ? trial.results[kStiffness] : most;
      } else if (stage_.is_adaptive()) {
        const double mean = trial.results[kError] / trial.results[kCounted];
        accepted =
            control_.accepts({dt, context_.model().has_latent_heat() ? mean : std::sqrt(mean),
                              trial.results[kLeast], trial.results[kMost]});
      }
      if (!accepted) continue;
      take(std::move(trial), end);
      return;
    }
  }

  bool needs_results_ = stage_.is_adaptive() || context_.stiffness_varies();
  std::optional<Expr> rhs_change_ = change_of_rhs(balance_);
  FusedKernels kernels_ = context_.prepare_fused(
      [this](int depth) { return describe_stages(depth); }, kMostFusedStages);
  StencilKernel closing_ = context_.prepare(describe_closing());
  StepController control_{stage_.is_adaptive() ? stage_.adaptive().tolerance : 0,
                          balance_.reference, domain_.precision()};
  Field rate_;  // du/dt in the present state
  double stiffness_ = 0;
  double elapsed_;
  double stop_ = stage_.end();
  Index stages_taken_ = 0;
};

}  // namespace

// The rate lasts from step to step. The stages hold the last two increments and write two more.
StepperRecipe rkl2_recipe() {
  return {.held = 1, .temporary = 4, .restart = 1, .make = HeatStepper::make<Rkl2>};
}

}  // namespace quench::heat

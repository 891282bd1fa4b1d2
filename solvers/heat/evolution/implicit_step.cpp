#include "solvers/heat/evolution/implicit_step.hpp"

#include <numbers>

namespace quench::heat {

namespace implicit {
namespace {

constexpr double kGamma = 1 - 1 / std::numbers::sqrt2;

constexpr ArrayArg kFirstRate = ArrayArg::field("first_rate", kReal);
constexpr ArrayArg kLastPeak = ArrayArg::field("last_peak", kReal);
constexpr ScalarArg kPredicts{"predicts"};

// A stage's whole increment.
Expr shifted_change(const FiniteVolumeBalance& balance) {
  return select(balance.inside, kChange.re() + kShift, 0);
}

// The outputs and the reductions that end a step. The new state and rate take the places of the
// increment and the known heat.
KernelSpec ending(const char* name, const StageContext& context, const Expr& u, const Expr& rate) {
  KernelSpec spec{
      name, {{kChange, u}, {kKnown, rate}}, {min_of(kLeastState, u), max_of(kMostState, u)}};
  if (context.keeps_peak())
    spec.outputs.push_back({kLastPeak, at_state(context.balance().peak, u)});
  return spec;
}

}  // namespace
}  // namespace implicit

// rate = power / capacity.
StencilKernelSpec ImplicitStep::describe_evaluation() const {
  KernelSpec spec = implicit::ending("implicit_stand", context_, kU.re(),
                                     balance_.rate_factor * balance_.scaled_rhs);
  spec.reductions = within(balance_.inside, spec.reductions);
  return {spec};
}

// D_1 = g dt rate, with no known heat.
StencilKernelSpec ImplicitStep::describe_first_guess() const {
  using namespace implicit;
  const Expr guess = select(kPredicts, kFirstRate.re() / kInverseH, 0);
  return {{"implicit_first_guess", {{kChange, guess}, {kKnown, 0.0}}, {}, domain_.precision()}};
}

// known = (1 - g)/g Q_1, and D_2 from a rate that goes on changing as it has in the first stage.
StencilKernelSpec ImplicitStep::describe_second_guess() const {
  using namespace implicit;
  const Expr first = shifted_change(balance_);
  const Expr trend = (2 - kGamma) / kGamma * first - (1 - kGamma) * kDt * kFirstRate.re();
  return {{"implicit_second_guess",
           {{kChange, select(kPredicts, trend, first)},
            {kKnown, (1 - kGamma) / kGamma * equations_.mean_capacity() * first}}}};
}

// The rate that the last stage's equation implies. Unlike the rate of the new state, it does not
// magnify the solver's error by the stiffness.
Expr ImplicitStep::final_rate() const {
  using namespace implicit;
  const Expr change = shifted_change(balance_);
  const Expr power = (equations_.mean_capacity() * change - kKnown.re()) * kInverseH;
  return select(balance_.inside, power * at_state(balance_.inverse_capacity, kU.re() + change), 0);
}

// residual = capacity / (g dt) times the step's distance from the trapezoidal rule, which is within
// 6% of the local error of a slow mode. Solving with the stage's matrix then damps the stiff modes
// in it, as the step has damped them.
std::optional<StencilKernel> ImplicitStep::prepare_estimate() const {
  using namespace implicit;
  if (!context_.stage().is_adaptive()) return std::nullopt;
  const Expr distance = kDt / 2 * (kFirstRate.re() + final_rate()) - shifted_change(balance_);
  const Expr residual = equations_.mean_capacity() * kInverseH * distance;
  return context_.prepare(
      {{"implicit_estimate", {{kResidual, select(balance_.inside, residual, 0)}}}});
}

// u' = u + D_2, with its rate and the reductions that judge the step.
StencilKernelSpec ImplicitStep::describe_closing() const {
  using namespace implicit;
  const Expr change = shifted_change(balance_);
  KernelSpec spec = ending("implicit_close", context_, kU.re() + change, final_rate());
  if (estimate_) {
    const Expr error = kCorrectionOfT.re() / equations_.temperature_slope();
    std::ranges::copy(ErrorNorm(balance_).reductions(error, change),
                      std::back_inserter(spec.reductions));
  }
  spec.reductions = within(balance_.inside, spec.reductions);
  return {spec};
}

StepTrial ImplicitStep::evaluate(const Clock& clock) {
  using namespace implicit;
  StepTrial trial{domain_.make_field(kReal), domain_.make_field(kReal), context_.make_peak()};
  const Bindings ends{{kChange, trial.u}, {kKnown, trial.rate}, {kLastPeak, trial.peak}, clock};
  context_.integrate(clock);
  trial.results = evaluation_.run(context_.bindings(ends)).results();
  return trial;
}

std::optional<StepTrial> ImplicitStep::attempt(const StepSpan& span, Field& rate, bool predicts,
                                               const Accuracy& accuracy) {
  using namespace implicit;
  StepTrial trial{domain_.make_field(kReal), domain_.make_field(kReal), context_.make_peak()};
  equations_.begin_step(kGamma * span.dt);
  const Bindings step = equations_.bindings({{kChange, trial.u},
                                             {kKnown, trial.rate},
                                             {kLastPeak, trial.peak},
                                             {kFirstRate, rate},
                                             {kPredicts, predicts ? 1.0 : 0.0},
                                             {kDt, span.dt}});
  first_guess_.run(step);
  std::optional<double> shift =
      equations_.solve(trial.u, trial.rate, span.clock_at(context_.stage(), kGamma), accuracy);
  if (!shift) return std::nullopt;
  second_guess_.run({step, {kShift, *shift}});
  shift = equations_.solve(trial.u, trial.rate, span.end, accuracy);
  if (!shift) return std::nullopt;

  Bindings last{step, {kShift, *shift}};
  if (estimate_) {
    estimate_->run(last);
    last.add({kCorrectionOfT, equations_.filter()});
  }
  trial.results = closing_.run(last).results();
  return trial;
}

}  // namespace quench::heat

#include "solvers/heat/evolution/rkl2.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "kernels/formula/calculus.hpp"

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

// The next arguments serve only members with schemes of their own. The first two are places among
// each member's scalars. A stage's delay is its time since the start of the step, in the widest
// scheme.
constexpr Index kStretchOfScheme = 0;
constexpr Index kStagesOfScheme = 1;
constexpr ScalarArg kNumberOfStage{"number_of_stage"};
constexpr ScalarArg kDelayOfStage{"delay_of_stage"};
constexpr ScalarArg kStartOfStep{"start_of_step"};
constexpr ScalarArg kEndOfStep{"end_of_step"};

// The arguments and results of the kernel that closes a step.
constexpr ArrayArg kIncrement = ArrayArg::field("increment", kReal);
constexpr ArrayArg kNewState = ArrayArg::field("new_state", kReal);
constexpr ArrayArg kNewRate = ArrayArg::field("new_rate", kReal);
constexpr ArrayArg kNewPeak = ArrayArg::field("new_peak", kReal);
constexpr ScalarArg kOfIncrement{"of_increment"};

}  // namespace

// If the rate is affine in u and does not depend on time, F(u + D) = F(u) + J D, and the stages
// need not read u. This gives J D, before the rate factor, with D in place of kU.
std::optional<Expr> Rkl2Step::change_of_rhs() const {
  const Expr rate = balance_.rate_factor * balance_.scaled_rhs;
  const auto is_peak = [](const Expr& leaf) { return kPeak.is_loaded_by(leaf); };
  if (rate.uses().scalars || context_.integrals().varies() || depends_on(rate, is_peak) ||
      !is_affine(rate, reads_state)) {
    return std::nullopt;
  }
  return differential(balance_.scaled_rhs,
                      [](const Expr& leaf) { return reads_state(leaf) ? leaf : 0; });
}

Expr Rkl2Step::stretch() const { return has_own_schemes_ ? schemes_[kStretchOfScheme] : 1; }

// A formula at the time that each member has reached in that stage of a kernel; see
// StepSpan::clock_at.
Expr Rkl2Step::at_own_time(const Expr& expr, int fused) const {
  if (!has_own_schemes_) return expr;
  const Expr elapsed = min(fma(stretch(), kDelayOfStage[fused], kStartOfStep), kEndOfStep);
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (kTime.is(node)) return context_.stage().start + elapsed;
    return kStageTime.is(node) ? std::optional(elapsed) : std::nullopt;
  })(expr);
}

// D_j = of_previous D_(j-1) + of_earlier D_(j-2) + of_rate F(u + D_(j-1)) + of_start_rate F(u),
// for `depth` stages in a row.
StencilKernelSpec Rkl2Step::describe_stages(int depth) const {
  StencilKernelSpec spec{
      {.name = fmt::format("rkl2_{}_stages", depth), .arithmetic = domain_.precision()}};
  Expr previous = kPrevious.re();
  Expr earlier = kEarlier.re();
  for (int j = 0; j < depth; ++j) {
    if (j > 0) previous = spec.add_temporary(previous);

    Expr u = previous;
    if (!rhs_change_) {
      u = fma(kScaleOfPrevious[j] * stretch(), previous, kU.re());
      if (depth > 1) u = spec.add_temporary(u);
    }
    const auto now = [&](const Expr& expr) {
      return at_state(at_own_time(expr, j), u, kPeak.re(), j);
    };
    Expr next = kOfStartRate[j] * kStartRate.re();
    next = fma(kOfRate[j] * now(balance_.rate_factor) * (rhs_change_ ? stretch() : 1),
               now(rhs_change_.value_or(balance_.scaled_rhs)), next);
    next = fma(kOfPrevious[j], previous, fma(kOfEarlier[j], earlier, next));
    if (has_own_schemes_)
      next = select(less(schemes_[kStagesOfScheme], kNumberOfStage[j]), previous, next);
    earlier = std::exchange(previous, next);
  }
  spec.map.outputs = {{kNewPrevious, previous}};
  if (depth > 1) spec.map.outputs.push_back({kNewEarlier, earlier});
  return spec;
}

// u' = u + of_increment D and rate' = F(u'), with the reductions that judge the step.
StencilKernelSpec Rkl2Step::describe_closing() const {
  const Expr increment = kIncrement.re();
  const Expr u = fma(kOfIncrement * stretch(), increment, kU.re());
  const auto now = [&](const Expr& expr) { return at_state(expr, u); };
  const Expr rate = now(balance_.rate_factor * balance_.scaled_rhs);
  StencilKernelSpec spec{{.name = "rkl2_close", .arithmetic = domain_.precision()}};
  spec.map.outputs = {{kNewState, u}, {kNewRate, rate}};
  if (context_.keeps_peak()) spec.map.outputs.push_back({kNewPeak, now(balance_.peak)});
  Reductions reductions;
  if (context_.stage().is_adaptive()) {
    // The error estimate is the step's distance from the trapezoidal rule, scaled as in RKC.
    const Expr error = 0.4 * kDt * (kStartRate.re() + rate) - 0.8 * increment;
    reductions = ErrorNorm(balance_).reductions(error, increment);
    reductions.insert(reductions.end(), {min_of(kLeastState, u), max_of(kMostState, u)});
  }
  if (context_.stiffness_varies())
    reductions.push_back(max_of(kStiffness, now(balance_.stiffness)));
  spec.map.reductions = within(balance_.inside, reductions);
  return spec;
}

FusedKernels Rkl2Step::prepare_stages() const {
  constexpr int kMostFusedStages = 3;
  return context_.prepare_fused([this](int depth) { return describe_stages(depth); },
                                kMostFusedStages);
}

// Runs the stages of one step, and gives the last increment.
Field Rkl2Step::increment_over(const StepSpan& span, const Rkl2Coefficients& scheme, Field& rate) {
  const double dt = span.dt;
  const auto scale = [&](int j) { return j > 1 ? 1 : j * scheme.first() * dt; };
  const auto or_start_rate = [&](Field& field) { return field ? &field : &rate; };
  Field previous;
  Field earlier;
  for (int j = 2; j <= scheme.stages();) {
    auto& [depth, kernel] = *kernels_.lower_bound(scheme.stages() - j + 1);
    context_.integrate(span.clock_at(context_.stage(), scheme.of_stage(j).time),
                       *or_start_rate(previous), scale(j - 1));
    Bindings bindings = context_.bindings(bound_schemes_);
    if (has_own_schemes_)
      bindings.add({{kStartOfStep, span.from}, {kEndOfStep, span.end.stage_time}});
    for (int fused = 0; fused < depth; ++fused, ++j) {
      const Rkl2Coefficients::Weights w = scheme.of_stage(j);
      bindings.add({span.clock_at(context_.stage(), w.time), fused});
      bindings.add(kScaleOfPrevious[fused], scale(j - 1));
      bindings.add(kOfPrevious[fused], w.previous * scale(j - 1));
      bindings.add(kOfEarlier[fused], w.earlier * scale(j - 2));
      bindings.add(kOfRate[fused], dt * w.rate * (rhs_change_ ? scale(j - 1) : 1));
      bindings.add(kOfStartRate[fused], dt * (rhs_change_ ? w.start + w.rate : w.start));
      if (!has_own_schemes_) continue;
      bindings.add(kNumberOfStage[fused], j);
      bindings.add(kDelayOfStage[fused], w.time * dt);
    }
    Field next = domain_.make_field(kReal);
    Field before_next = depth > 1 ? domain_.make_field(kReal) : Field{};
    kernel.run(bindings.add({{kStartRate, rate},
                             {kPrevious, or_start_rate(previous)},
                             {kEarlier, or_start_rate(earlier)},
                             {kNewPrevious, next},
                             {kNewEarlier, before_next}}));
    earlier = std::move(depth > 1 ? before_next : previous);
    previous = std::move(next);
  }
  return previous;
}

StepTrial Rkl2Step::close(Field& increment, Field& rate, double of_increment,
                          const StepSpan& span) {
  StepTrial trial{domain_.make_field(kReal), domain_.make_field(kReal), context_.make_peak()};
  context_.integrate(span.end, increment, of_increment);
  closing_.run(context_.bindings({{kStartRate, rate},
                                  {kIncrement, increment},
                                  {kNewState, trial.u},
                                  {kNewRate, trial.rate},
                                  {kNewPeak, trial.peak},
                                  {kOfIncrement, of_increment},
                                  {kDt, span.dt},
                                  span.end,
                                  bound_schemes_}));
  trial.results = closing_.results();
  return trial;
}

StepTrial Rkl2Step::evaluate(const Clock& clock) {
  return close(context_.u(), context_.u(), 0, {clock.stage_time, 0, clock});
}

// The schemes seldom change from step to step, and go to the device only when they do.
void Rkl2Step::set_schemes(std::span<const Rkl2Coefficients> schemes,
                           const Rkl2Coefficients& widest) {
  bool has_changed = false;
  for (Index member = 0; const Rkl2Coefficients& own : schemes) {
    if (!has_own_schemes_ && own.stages() != widest.stages())
      throw std::logic_error("the members of a batch differ in a stiffness that they should share");
    for (const auto& [place, value] :
         {std::pair(kStretchOfScheme, widest.stability_bound() / own.stability_bound()),
          std::pair<Index, double>(kStagesOfScheme, own.stages())})
      has_changed |= std::exchange(schemes_.value(member, place), value) != value;
    ++member;
  }
  if (has_own_schemes_ && has_changed) bound_schemes_ = schemes_.bindings();
}

StepTrial Rkl2Step::attempt(const StepSpan& span, std::span<const Rkl2Coefficients> schemes,
                            Field& rate) {
  const Rkl2Coefficients widest = std::ranges::max(schemes, {}, &Rkl2Coefficients::stages);
  set_schemes(schemes, widest);
  Field increment = increment_over(span, widest, rate);
  return close(increment, rate, 1, span);
}

}  // namespace quench::heat

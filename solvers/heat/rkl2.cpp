#include "solvers/heat/rkl2.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/formula/calculus.hpp"

namespace quench::heat {

using formula::Expr;

namespace {

// The stages read and write the last two increments. The closing pass takes the same slots.
enum StageSlot : std::uint8_t { kStartRate = 1, kPrevious, kEarlier, kNewPrevious, kNewEarlier };
enum ClosingSlot : std::uint8_t { kIncrement = kPrevious, kNewState, kNewRate, kNewPeak };

// Each stage's scalars follow its clock. D_1 is a multiple of the start rate and is never stored,
// so the increments' weights include a scale.
enum StageScalar : std::uint8_t {
  kScaleOfPrevious = kClockScalars,
  kOfPrevious,
  kOfEarlier,
  kOfRate,
  kOfStartRate,
  kScalarsPerStage
};
enum ClosingScalar : std::uint8_t { kOfIncrement = kClockScalars, kStep };

enum StepTotal : std::uint8_t { kError, kCounted, kLeast, kMost, kStiffness };

constexpr int kDeepestBlocking = 3;

// Rounding grows as the square of the stages. A longer step is split.
Rkl2Coefficients longest_scheme(Precision precision) {
  return Rkl2Coefficients(precision == Precision::kDouble ? 201 : 41);
}

Expr rate_of(const FiniteVolumeBalance& balance) {
  return balance.rate_factor * balance.scaled_rhs;
}

std::optional<Expr> change_of_rhs(const FiniteVolumeBalance& balance) {
  const Expr rate = rate_of(balance);
  const auto is_peak = [](const Expr& leaf) {
    return FiniteVolumeBalance::reads_state(leaf) && leaf.leaf().id == kPeak;
  };
  if (rate.uses().scalars || depends_on(rate, is_peak) ||
      !is_affine(rate, FiniteVolumeBalance::reads_state)) {
    return std::nullopt;
  }
  return differential(balance.scaled_rhs, [](const Expr& leaf) {
    return FiniteVolumeBalance::reads_state(leaf) ? leaf : 0;
  });
}

}  // namespace

Rkl2::Rkl2(StageContext& context, const StartPoint& start_point)
    : HeatStepper(context),
      rhs_change_(change_of_rhs(context.balance())),
      kernels_(context.prepare_blocked([this](int depth) { return describe_stages(depth); },
                                       kDeepestBlocking)),
      closing_(context.prepare(describe_closing())),
      control_(stage().tolerance, context.balance().reference, context.domain().precision()),
      elapsed_(start_point.elapsed),
      stop_(stage().end()),
      step_(start_point.step) {
  if (start_point.saved != nullptr) rate_ = context.domain().make_field();
  if (restores(start_point)) return;
  stiffness_ = context.stiffness(clock_after(elapsed_));
  // The closing of an empty step gives the first rate.
  Trial start = close(context.u(), 0, 0, elapsed_);
  if (needs_totals()) control_.note_values(start.totals[kLeast], start.totals[kMost]);
  take(std::move(start), elapsed_);
}

RestartState Rkl2::restart_state() {
  return context()
      .restart_state()
      .add(control_.restart_state())
      .add({{{"rate", &rate_}}, {{"stiffness", &stiffness_}}});
}

StencilSpec Rkl2::describe_stages(int depth) const {
  const Domain& domain = context().domain();
  StencilSpec spec{domain.pointwise(domain.precision())};
  const FiniteVolumeBalance& balance = context().balance();
  Expr previous = domain.field(kPrevious).re;
  Expr earlier = domain.field(kEarlier).re;
  for (int j = 0; j < depth; ++j) {
    if (j > 0) previous = spec.add_temporary(previous);
    const int clock = j * kScalarsPerStage;
    const auto weight = [&](StageScalar which) { return Expr::scalar(clock + which); };
    Expr u = previous;
    if (!rhs_change_) {
      u = fma(weight(kScaleOfPrevious), previous, FiniteVolumeBalance::state());
      if (depth > 1) u = spec.add_temporary(u);
    }
    const auto now = [&](const Expr& expr) {
      return FiniteVolumeBalance::at(expr, u, FiniteVolumeBalance::earlier_peak(), clock);
    };
    Expr next = weight(kOfStartRate) * domain.field(kStartRate).re;
    next = fma(weight(kOfRate) * now(balance.rate_factor),
               now(rhs_change_.value_or(balance.scaled_rhs)), next);
    next = fma(weight(kOfPrevious), previous, fma(weight(kOfEarlier), earlier, next));
    earlier = std::exchange(previous, next);
  }
  spec.map.outputs = {{kNewPrevious, previous}};
  if (depth > 1) spec.map.outputs.push_back({kNewEarlier, earlier});
  return spec;
}

StencilSpec Rkl2::describe_closing() const {
  const Domain& domain = context().domain();
  const FiniteVolumeBalance& balance = context().balance();
  const Expr increment = domain.field(kIncrement).re;
  const Expr u = fma(Expr::scalar(kOfIncrement), increment, FiniteVolumeBalance::state());
  const auto now = [&](const Expr& expr) {
    return FiniteVolumeBalance::at(expr, u, FiniteVolumeBalance::earlier_peak());
  };
  const Expr rate = now(rate_of(balance));
  StencilSpec spec{domain.pointwise(domain.precision())};
  spec.map.outputs = {{kNewState, u}, {kNewRate, rate}};
  if (context().peak() != nullptr) spec.map.outputs.push_back({kNewPeak, now(balance.peak)});
  if (!needs_totals()) return spec;

  // The step's distance from the trapezoidal rule, scaled as in RKC. A front that melts has a kink
  // in some cell at every step, which would dominate any norm but the mean.
  const Expr error =
      0.4 * Expr::scalar(kStep) * (domain.field(kStartRate).re + rate) - 0.8 * increment;
  spec.map.reductions = {
      {ReduceOp::kSum, context().model().has_latent_heat() ? abs(error) : square(error)},
      {ReduceOp::kSum, 1},
      {ReduceOp::kMin, u},
      {ReduceOp::kMax, u},
      {ReduceOp::kMax, context().stiffness_varies() ? now(balance.stiffness) : 0}};
  spec.map.reductions = within(balance.inside, spec.map.reductions);
  return spec;
}

Field Rkl2::increment_over(double dt, const Rkl2Coefficients& scheme) {
  const auto scale = [&](int j) { return j > 1 ? 1 : j * scheme.first() * dt; };
  const auto or_start_rate = [&](Field& field) { return field.memory ? &field : &rate_; };
  Field previous;
  Field earlier;
  for (int j = 2; j <= scheme.stages();) {
    StageContext::Blocked& blocked = deepest_within(kernels_, scheme.stages() - j + 1);
    std::vector<double> scalars;
    for (const int end = j + blocked.depth; j < end; ++j) {
      const Rkl2Coefficients::Weights w = scheme.of_stage(j);
      const Clock clock = clock_after(elapsed_ + w.time * dt);
      scalars.insert(scalars.end(),
                     {clock[kTime], clock[kStageTime], scale(j - 1), w.previous * scale(j - 1),
                      w.earlier * scale(j - 2), dt * w.rate * (rhs_change_ ? scale(j - 1) : 1),
                      dt * (rhs_change_ ? w.start + w.rate : w.start)});
    }
    Field next = context().domain().make_field();
    Field before_next = blocked.depth > 1 ? context().domain().make_field() : Field{};
    blocked.kernel.run(context().slots({&rate_, or_start_rate(previous), or_start_rate(earlier),
                                        &next, blocked.depth > 1 ? &before_next : nullptr}),
                       scalars);
    earlier = std::move(blocked.depth > 1 ? before_next : previous);
    previous = std::move(next);
  }
  stages_taken_ += scheme.stages();
  return previous;
}

Rkl2::Trial Rkl2::close(Field& increment, double of_increment, double dt, double elapsed) {
  Domain& domain = context().domain();
  const bool keeps_peak = context().peak() != nullptr;
  Trial trial{
      domain.make_field(), domain.make_field(), keeps_peak ? domain.make_field() : Field{}, {}};
  const Clock clock = clock_after(elapsed);
  closing_.run(context().slots({rate_.memory ? &rate_ : &increment, &increment, &trial.u,
                                &trial.rate, keeps_peak ? &trial.peak : nullptr}),
               std::array{clock[kTime], clock[kStageTime], of_increment, dt});
  if (needs_totals()) trial.totals = closing_.results();
  return trial;
}

void Rkl2::take(Trial trial, double elapsed) {
  context().u() = std::move(trial.u);
  rate_ = std::move(trial.rate);
  if (context().peak() != nullptr) *context().peak() = std::move(trial.peak);
  if (context().stiffness_varies()) stiffness_ = trial.totals[kStiffness];
  elapsed_ = elapsed;
}

// One step, after any that are rejected. It divides the way to the goal evenly.
void Rkl2::step_towards(double goal) {
  const double margin = context().stiffness_varies() ? 1.2 : 1.02;
  const double reach = longest_scheme(context().domain().precision()).reach();
  const double shortest = 8 * epsilon(Precision::kDouble) * std::max(elapsed_, 1e-12 * goal);
  constexpr int kMostFixedRetries = 12;
  double stiffness = stiffness_;
  for (int retries = 0;; ++retries) {
    double longest = reach / (margin * stiffness);
    if (stage().adaptive) longest = std::min({longest, control_.next_dt(), stage().max_dt});
    if (!(longest > shortest) || (!stage().adaptive && retries > kMostFixedRetries)) {
      context().fail(clock_after(elapsed_), "no step is short enough to follow T");
    }
    const double steps = std::max(std::ceil((goal - elapsed_) / longest * (1 - 1e-12)), 1.0);
    const double dt = (goal - elapsed_) / steps;
    const double end = steps == 1 ? goal : elapsed_ + dt;
    const Rkl2Coefficients scheme = Rkl2Coefficients::stable_for(margin * stiffness * dt);
    Field increment = increment_over(dt, scheme);
    Trial trial = close(increment, 1, dt, end);

    bool accepted = true;
    if (context().stiffness_varies() && !(trial.totals[kStiffness] * dt <= scheme.reach())) {
      // The material stiffened on the way. What an unstable step says of it may be wild.
      accepted = false;
      const double most = 4 * scheme.reach() / dt;
      stiffness = trial.totals[kStiffness] < most ? trial.totals[kStiffness] : most;
    } else if (stage().adaptive) {
      const double mean = trial.totals[kError] / trial.totals[kCounted];
      accepted = control_.accepts({dt, context().model().has_latent_heat() ? mean : std::sqrt(mean),
                                   trial.totals[kLeast], trial.totals[kMost]});
    }
    if (!accepted) continue;
    take(std::move(trial), end);
    return;
  }
}

void Rkl2::advance(Index steps) {
  for (; steps > 0 && position() < stop_; --steps, ++step_) {
    if (stage().adaptive) {
      step_towards(stop_);
      continue;
    }
    const double goal = stage().clock_at(position() + 1)[kStageTime];
    while (elapsed_ < goal) step_towards(goal);
  }
}

}  // namespace quench::heat

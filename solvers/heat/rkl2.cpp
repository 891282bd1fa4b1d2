#include "solvers/heat/rkl2.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/formula/calculus.hpp"

namespace quench::heat {

using formula::Expr;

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
constexpr ResultName kStiffness{"stiffness"};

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
  const auto is_peak = [](const Expr& leaf) { return kPeak.is_loaded_by(leaf); };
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
      control_(stage().is_adaptive() ? stage().adaptive().tolerance : 0,
               context.balance().reference, context.domain().precision()),
      elapsed_(start_point.elapsed),
      stop_(stage().end()),
      step_(start_point.step) {
  if (start_point.saved != nullptr) rate_ = context.domain().make_field(kReal);
  if (restores(start_point)) return;
  stiffness_ = context.stiffness(clock_after(elapsed_));
  // The closing of an empty step gives the first rate.
  Trial start = close(context.u(), 0, 0, elapsed_);
  if (needs_results()) control_.note_values(start.results[kLeast], start.results[kMost]);
  take(std::move(start), elapsed_);
}

RestartState Rkl2::restart_state() {
  return context()
      .restart_state()
      .add(control_.restart_state())
      .add({{{"rate", &rate_}}, {{"stiffness", &stiffness_}}});
}

StencilKernelSpec Rkl2::describe_stages(int depth) const {
  StencilKernelSpec spec{
      {.name = fmt::format("rkl2_{}_stages", depth), .arithmetic = context().domain().precision()}};
  const FiniteVolumeBalance& balance = context().balance();
  Expr previous = kPrevious.re();
  Expr earlier = kEarlier.re();
  for (int j = 0; j < depth; ++j) {
    if (j > 0) previous = spec.add_temporary(previous);

    Expr u = previous;
    if (!rhs_change_) {
      u = fma(kScaleOfPrevious[j], previous, kU.re());
      if (depth > 1) u = spec.add_temporary(u);
    }
    const auto now = [&](const Expr& expr) {
      return FiniteVolumeBalance::at(expr, u, kPeak.re(), j);
    };
    Expr next = kOfStartRate[j] * kStartRate.re();
    next = fma(kOfRate[j] * now(balance.rate_factor), now(rhs_change_.value_or(balance.scaled_rhs)),
               next);
    next = fma(kOfPrevious[j], previous, fma(kOfEarlier[j], earlier, next));
    earlier = std::exchange(previous, next);
  }
  spec.map.outputs = {{kNewPrevious, previous}};
  if (depth > 1) spec.map.outputs.push_back({kNewEarlier, earlier});
  return spec;
}

StencilKernelSpec Rkl2::describe_closing() const {
  const Domain& domain = context().domain();
  const FiniteVolumeBalance& balance = context().balance();
  const Expr increment = kIncrement.re();
  const Expr u = fma(kOfIncrement, increment, kU.re());
  const auto now = [&](const Expr& expr) { return FiniteVolumeBalance::at(expr, u, kPeak.re()); };
  const Expr rate = now(rate_of(balance));
  StencilKernelSpec spec{{.name = "rkl2_close", .arithmetic = domain.precision()}};
  spec.map.outputs = {{kNewState, u}, {kNewRate, rate}};
  if (context().peak() != nullptr) spec.map.outputs.push_back({kNewPeak, now(balance.peak)});
  if (!needs_results()) return spec;

  // The step's distance from the trapezoidal rule, scaled as in RKC. A front that melts has a kink
  // in some cell at every step, which would dominate any norm but the mean.
  const Expr error = 0.4 * kDt * (kStartRate.re() + rate) - 0.8 * increment;
  spec.map.reductions =
      within(balance.inside,
             {sum_of(kError, context().model().has_latent_heat() ? abs(error) : square(error)),
              sum_of(kCounted, 1), min_of(kLeast, u), max_of(kMost, u),
              max_of(kStiffness, context().stiffness_varies() ? now(balance.stiffness) : 0)});
  return spec;
}

Field Rkl2::increment_over(double dt, const Rkl2Coefficients& scheme) {
  const auto scale = [&](int j) { return j > 1 ? 1 : j * scheme.first() * dt; };
  const auto or_start_rate = [&](Field& field) { return field ? &field : &rate_; };
  Field previous;
  Field earlier;
  for (int j = 2; j <= scheme.stages();) {
    StageContext::Blocked& blocked = deepest_within(kernels_, scheme.stages() - j + 1);
    Bindings bindings = context().bindings();
    for (int fused = 0; fused < blocked.depth; ++fused, ++j) {
      const Rkl2Coefficients::Weights w = scheme.of_stage(j);
      bindings.add({clock_after(elapsed_ + w.time * dt), fused});
      bindings.add(kScaleOfPrevious[fused], scale(j - 1));
      bindings.add(kOfPrevious[fused], w.previous * scale(j - 1));
      bindings.add(kOfEarlier[fused], w.earlier * scale(j - 2));
      bindings.add(kOfRate[fused], dt * w.rate * (rhs_change_ ? scale(j - 1) : 1));
      bindings.add(kOfStartRate[fused], dt * (rhs_change_ ? w.start + w.rate : w.start));
    }
    Field next = context().domain().make_field(kReal);
    Field before_next = blocked.depth > 1 ? context().domain().make_field(kReal) : Field{};
    blocked.kernel.run(bindings.add({{kStartRate, rate_},
                                     {kPrevious, or_start_rate(previous)},
                                     {kEarlier, or_start_rate(earlier)},
                                     {kNewPrevious, next},
                                     {kNewEarlier, before_next}}));
    earlier = std::move(blocked.depth > 1 ? before_next : previous);
    previous = std::move(next);
  }
  stages_taken_ += scheme.stages();
  return previous;
}

Rkl2::Trial Rkl2::close(Field& increment, double of_increment, double dt, double elapsed) {
  Domain& domain = context().domain();
  const bool keeps_peak = context().peak() != nullptr;
  Trial trial{domain.make_field(kReal),
              domain.make_field(kReal),
              keeps_peak ? domain.make_field(kReal) : Field{},
              {}};
  closing_.run(context().bindings({{kStartRate, rate_ ? rate_ : increment},
                                   {kIncrement, increment},
                                   {kNewState, trial.u},
                                   {kNewRate, trial.rate},
                                   {kNewPeak, trial.peak},
                                   {kOfIncrement, of_increment},
                                   {kDt, dt},
                                   clock_after(elapsed)}));
  if (needs_results()) trial.results = closing_.results();
  return trial;
}

void Rkl2::take(Trial trial, double elapsed) {
  context().u() = std::move(trial.u);
  rate_ = std::move(trial.rate);
  if (context().peak() != nullptr) *context().peak() = std::move(trial.peak);
  if (context().stiffness_varies()) stiffness_ = trial.results[kStiffness];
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
    if (stage().is_adaptive())
      longest = std::min({longest, control_.next_dt(), stage().adaptive().max_dt});
    if (!(longest > shortest) || (!stage().is_adaptive() && retries > kMostFixedRetries)) {
      context().fail(clock_after(elapsed_), "no step is short enough to follow T");
    }
    const double steps = std::max(std::ceil((goal - elapsed_) / longest * (1 - 1e-12)), 1.0);
    const double dt = (goal - elapsed_) / steps;
    const double end = steps == 1 ? goal : elapsed_ + dt;
    const Rkl2Coefficients scheme = Rkl2Coefficients::stable_for(margin * stiffness * dt);
    Field increment = increment_over(dt, scheme);
    Trial trial = close(increment, 1, dt, end);

    bool accepted = true;
    if (context().stiffness_varies() && !(trial.results[kStiffness] * dt <= scheme.reach())) {
      // The material stiffened on the way. What an unstable step says of it may be wild.
      accepted = false;
      const double most = 4 * scheme.reach() / dt;
      stiffness = trial.results[kStiffness] < most ? trial.results[kStiffness] : most;
    } else if (stage().is_adaptive()) {
      const double mean = trial.results[kError] / trial.results[kCounted];
      accepted = control_.accepts({dt, context().model().has_latent_heat() ? mean : std::sqrt(mean),
                                   trial.results[kLeast], trial.results[kMost]});
    }
    if (!accepted) continue;
    take(std::move(trial), end);
    return;
  }
}

void Rkl2::advance(Index steps) {
  for (; steps > 0 && position() < stop_; --steps, ++step_) {
    if (stage().is_adaptive()) {
      step_towards(stop_);
      continue;
    }
    const double goal = stage().clock_at(position() + 1).stage_time;
    while (elapsed_ < goal) step_towards(goal);
  }
}

}  // namespace quench::heat

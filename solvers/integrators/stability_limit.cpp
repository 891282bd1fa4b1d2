#include "solvers/integrators/stability_limit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "solvers/integrators/von_neumann.hpp"

namespace quench {
namespace {

constexpr ResultName kFastest{"fastest"};
constexpr ResultName kLowest{"lowest"};  // by field
constexpr ResultName kHighest{"highest"};

constexpr double kLongestHorizon = 1024;  // in steps

}  // namespace

StabilityLimit::StabilityLimit(Domain& domain, const Stage& stage, Expr fastest_rate,
                               FieldSet fields)
    : stage_(stage),
      rate_(std::move(fastest_rate)),
      time_({&rate_, 1}, stage),
      fields_(std::move(fields)) {
  if (rate_.is_constant()) return;
  KernelSpec spec{"stability_limit", {}, {max_of(kFastest, rate_)}};
  for (Index i = 0; i < std::ssize(fields_) && rate_.uses().data; ++i) {
    const Value field = kState.as(fields_[i]->is_complex())[i].value();
    const Expr size = field.complex ? abs_squared(field) : field.re;
    spec.reductions.insert(spec.reductions.end(),
                           {min_of(kLowest[i], size), max_of(kHighest[i], size)});
  }
  kernel_.emplace(domain, spec);
}

StabilityLimit::Sample StabilityLimit::sample(const Clock& clock) {
  if (!kernel_) return {rate_.constant()};
  const Results found = kernel_->run({{kState, fields_}, clock}).results();
  Sample now{found[kFastest]};
  for (Index i = 0; i < std::ssize(fields_) && rate_.uses().data; ++i) {
    now.size = std::max({now.size, found[kHighest[i]], -found[kLowest[i]]});
    now.spread = std::max(now.spread, found[kHighest[i]] - found[kLowest[i]]);
  }
  return now;
}

double StabilityLimit::stable_dt(const Clock& clock) { return kStableRadius / sample(clock).rate; }

// The horizon at most doubles from one sample to the next. It ends before the rate, at its present
// pace, has used half of its room, and before a seed that is too small to move the rate has grown
// tenfold. A rate that wanders by a large share of its room is watched closely.
double StabilityLimit::horizon(const Sample& now, double elapsed, double dt) {
  constexpr double kCloseWatch = 16;  // in steps
  if (!rate_.uses().data) return rate_.uses().scalars ? kLongestHorizon * dt : StepLimit::kNone;
  const Sample last = std::exchange(last_, now);
  const double since = elapsed - std::exchange(last_elapsed_, elapsed);
  if (since > elapsed || since <= 0) return dt;

  const double room = kStableRadius / dt - now.rate;
  const double rise = now.rate - last.rate;
  variation_ = std::max(std::fabs(rise), variation_ / 2);
  double span = std::min(2 * since, kLongestHorizon * dt);
  if (rise > 0) span = std::min(span, since * room / (2 * rise));
  if (variation_ > 0)
    span = std::min(span, kCloseWatch * dt * std::max(std::pow(room / variation_, 2), 1.0));
  for (const double growth : {now.size / last.size, now.spread / last.spread}) {
    if (growth > 1) span = std::min(span, since / std::log10(growth));
  }
  return std::max(span, dt);
}

StepLimit StabilityLimit::measure(const Steps& next, double wanted) {
  const Clock clock = next.clock();
  const Sample now = sample(clock);
  const double stable = kStableRadius / now.rate;
  // The step that will be taken, which is the present one or else the division that is advised.
  double dt = wanted;
  if (wanted > stable) {
    dt = wanted / std::ceil(wanted / (StepLimit::kSafety * stable));
    if (next.dt() <= stable) dt = std::max(dt, next.dt());
  }
  double span = horizon(now, clock.stage_time, dt);
  double rate = now.rate;
  if (rate_.uses().scalars) {
    span = std::min(stage_.is_adaptive() ? 2 * dt : span, stage_.duration - clock.stage_time);
    span = std::max(time_.longest_step(clock.stage_time, span), dt);
    for (const double ahead : {span / 2, span})
      rate = std::max(rate, sample({clock.time + ahead, clock.stage_time + ahead}).rate);
  }
  StepLimit limit = StepLimit::of(kStableRadius / rate, "be unstable");
  limit.horizon = span;
  return limit;
}

RestartState StabilityLimit::restart_state() {
  return RestartState{.numbers = {{"limit.rate", &last_.rate},
                                  {"limit.size", &last_.size},
                                  {"limit.spread", &last_.spread},
                                  {"limit.elapsed", &last_elapsed_},
                                  {"limit.variation", &variation_}}}
      .made_optional();
}

std::optional<std::string> stability_advice(const Stage& stage, const Expr& fastest_rate) {
  // With no state to go by, this takes the least of the rates of a few different uniform states.
  Expr least = std::numeric_limits<double>::max();
  for (const double level : {0.0, 1.0, -1.0, 0.5}) {
    least = min(least, Rewriter([level](const Expr& node) {
                  return node.op() == Op::kLoad ? std::optional<Expr>(level) : std::nullopt;
                })(frozen(fastest_rate, stage.clock_at(0))));
  }
  if (!least.is_constant() || stage.dt() * least.constant() <= kStableRadius) return std::nullopt;
  return fmt::format("A step above {:.3g} would be unstable on this grid, so the run divides dt",
                     kStableRadius / least.constant());
}

}  // namespace quench

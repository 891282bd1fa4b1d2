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

// Noise keeps the fastest waves alive, so its steps must follow them and not only damp them. Their
// variance falls short by (rate dt)^2 / 12: by 4% at this limit, and by 2% at the step advised.
constexpr double kRadiusWithNoise = 0.7;
constexpr double kAdvisedWithNoise = 0.5;

double radius_in(const Stage& stage) {
  return stage.has_white_noise ? kRadiusWithNoise : kStableRadius;
}

StepLimit limit_at_rate(const Stage& stage, double rate) {
  if (!stage.has_white_noise) return StepLimit::of(kStableRadius / rate, "be unstable");
  return {kRadiusWithNoise / rate, kAdvisedWithNoise / rate,
          "misjudge the noise in the fastest waves"};
}

}  // namespace

StabilityLimit::StabilityLimit(Domain& domain, const Stage& stage, Expr fastest_rate,
                               FieldSet fields)
    : stage_(stage),
      rate_(std::move(fastest_rate)),
      time_({&rate_, 1}, stage),
      fields_(std::move(fields)),
      histories_(domain.members()) {
  if (rate_.is_constant()) return;
  KernelSpec spec{"stability_limit", {}, {max_of(kFastest, integrals_(rate_))}};
  integrals_.prepare(Integrals::of_point_values(domain));
  for (Index i = 0; i < std::ssize(fields_) && rate_.uses().data; ++i) {
    const Value field = kState.as(fields_[i]->is_complex())[i].value();
    const Expr size = field.complex ? abs_squared(field) : field.re;
    spec.reductions.insert(spec.reductions.end(),
                           {min_of(kLowest[i], size), max_of(kHighest[i], size)});
  }
  kernel_.emplace(domain, spec);
}

ByMember<StabilityLimit::Sample> StabilityLimit::sample(const Clock& clock) {
  if (!kernel_) return ByMember<Sample>(histories_.size(), {rate_.constant()});
  const Bindings given{{kState, fields_}, clock};
  return kernel_->run({given, integrals_.run(given)})
      .results()
      .each([&](const MemberResults& found) {
        Sample now{found[kFastest]};
        for (Index i = 0; i < std::ssize(fields_) && rate_.uses().data; ++i) {
          now.size = std::max({now.size, found[kHighest[i]], -found[kLowest[i]]});
          now.spread = std::max(now.spread, found[kHighest[i]] - found[kLowest[i]]);
        }
        return now;
      });
}

double StabilityLimit::fastest_of(std::span<const Sample> samples) {
  return largest_of(
      for_members(std::ssize(samples), [&](Index member) { return samples[member].rate; }));
}

ByMember<double> StabilityLimit::stable_dt(const Clock& clock) {
  const ByMember<Sample> now = sample(clock);
  return for_members(std::ssize(now),
                     [&](Index member) { return kStableRadius / now[member].rate; });
}

double StabilityLimit::horizon(std::span<const Sample> now, double elapsed, double dt) {
  if (!rate_.uses().data) return rate_.uses().scalars ? kLongestHorizon * dt : StepLimit::kNone;
  const double since = elapsed - std::exchange(last_elapsed_, elapsed);
  return std::ranges::min(for_members(std::ssize(now), [&](Index member) {
    const Sample last = std::exchange(histories_[member].last, now[member]);
    if (since > elapsed || since <= 0) return dt;
    return horizon_of(now[member], last, histories_[member].variation, since, dt);
  }));
}

// The horizon at most doubles from one sample to the next. It ends before the rate, at its present
// pace, has used half of its room, and before a seed that is too small to move the rate has grown
// tenfold. A rate that wanders by a large share of its room is watched closely.
double StabilityLimit::horizon_of(const Sample& now, const Sample& last, double& variation,
                                  double since, double dt) const {
  constexpr double kCloseWatch = 16;  // in steps
  const double room = radius_in(stage_) / dt - now.rate;
  const double rise = now.rate - last.rate;
  variation = std::max(std::fabs(rise), variation / 2);
  double span = std::min(2 * since, kLongestHorizon * dt);
  if (rise > 0) span = std::min(span, since * room / (2 * rise));
  if (variation > 0)
    span = std::min(span, kCloseWatch * dt * std::max(std::pow(room / variation, 2), 1.0));
  for (const double growth : {now.size / last.size, now.spread / last.spread}) {
    if (growth > 1) span = std::min(span, since / std::log10(growth));
  }
  return std::max(span, dt);
}

StepLimit StabilityLimit::measure(const Steps& next, double wanted) {
  const Clock clock = next.clock();
  const ByMember<Sample> now = sample(clock);
  double rate = fastest_of(now);
  const StepLimit present = limit_at_rate(stage_, rate);
  // The step that will be taken, which is the present one or else the division that is advised.
  double dt = wanted;
  if (wanted > present.longest) {
    dt = wanted / std::ceil(wanted / present.advised);
    if (next.dt() <= present.longest) dt = std::max(dt, next.dt());
  }
  double span = horizon(now, clock.stage_time, dt);

  if (rate_.uses().scalars) {
    span = std::min(stage_.is_adaptive() ? 2 * dt : span, stage_.duration - clock.stage_time);
    span = std::max(time_.longest_step(clock.stage_time, span), dt);
    for (const double ahead : {span / 2, span})
      rate = std::max(rate, fastest_of(sample({clock.time + ahead, clock.stage_time + ahead})));
  }
  StepLimit limit = limit_at_rate(stage_, rate);
  limit.horizon = span;
  return limit;
}

RestartState StabilityLimit::restart_state() {
  RestartState state{.numbers = {{"limit.elapsed", &last_elapsed_}}};
  for (auto& [last, variation] : histories_)
    state.add_member({{"limit.rate", &last.rate},
                      {"limit.size", &last.size},
                      {"limit.spread", &last.spread},
                      {"limit.variation", &variation}});
  return state.made_optional();
}

std::optional<std::string> stability_advice(const Stage& stage, const Expr& fastest_rate) {
  // With no state to go by, this takes the least of the rates of a few different uniform states.
  Expr least = std::numeric_limits<double>::max();
  for (const double level : {0.0, 1.0, -1.0, 0.5}) {
    least = min(least, Rewriter([level](const Expr& node) {
                  return node.op() == Op::kLoad ? std::optional<Expr>(level) : std::nullopt;
                })(frozen(fastest_rate, stage.clock_at(0))));
  }
  if (!least.is_constant() || stage.dt() * least.constant() <= radius_in(stage))
    return std::nullopt;
  const StepLimit limit = limit_at_rate(stage, least.constant());
  return fmt::format("A step above {:.3g} would {} on this grid, so the run divides dt",
                     limit.longest, limit.cause);
}

}  // namespace quench

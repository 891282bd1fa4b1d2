#include "solvers/integrators/forcing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace quench {
namespace {

// The second difference of a signal over a step, as a share of its size. The midpoint rule errs by
// a sixth of that, and RKL2 by at most a third. A loose tolerance allows more.
double most_bend_in(const Stage& stage) {
  constexpr double kMostBend = 2e-3;
  constexpr double kLooseTolerance = 1e-5;
  const double looseness = stage.is_adaptive() ? stage.adaptive().tolerance / kLooseTolerance : 1;
  return kMostBend * std::pow(std::max(looseness, 1.0), 2.0 / 3);
}

}  // namespace

Forcing::Forcing(std::span<const Expr> formulas, const Stage& stage)
    : stage_(stage), resolution_(formulas, stage), most_bend_(most_bend_in(stage)) {
  if (resolution_.is_constant() || !stage.evolves()) return;
  const Interval whole{0, stage.duration};
  for (TimeSignal& signal : time_signals(formulas, stage)) {
    signal.watch(whole);
    const double amplitude =
        signal.trace(whole, {.first_pieces = 7, .most_splits = 96}).range.width();
    signals_.push_back({std::move(signal), amplitude});
  }
}

// This is twice the distance within which TimeResolution takes a switch to be on a step's end.
double Forcing::rounding_at(double elapsed) const {
  constexpr double kRounding = 0x1p-43;
  constexpr double kLeastShareOfStage = 1e-3;
  return kRounding *
         (std::fabs(stage_.start) + std::max(elapsed, kLeastShareOfStage * stage_.duration));
}

// The signal's second difference over a step, relative to what is allowed.
double Forcing::bend(Signal& signal, double elapsed, double step) const {
  constexpr double kFaint = 0.01;  // of the amplitude, below which a tail is weighed more coarsely
  constexpr double kOfNegligible = 1e4;
  TimeSignal& values = signal.values;
  const double margin = rounding_at(elapsed + step);
  const Interval span{elapsed + margin, elapsed + step - margin};
  values.watch(span);
  // A moving edge passes some point in any step.
  if (values.is_local() && values.over(span).may_switch()) return 0;
  const double first = values.at(span.lower);
  const double centre = values.at(elapsed + step / 2);
  const double last = values.at(span.upper);
  const double size =
      std::max({std::fabs(first), std::fabs(centre), std::fabs(last)}) +
      std::max(kFaint * signal.amplitude, kOfNegligible * values.negligible(elapsed));
  return size > 0 ? std::fabs(first - 2 * centre + last) / (most_bend_ * size) : 0;
}

double Forcing::longest_step(double elapsed, double most) {
  constexpr int kMostCuts = 12;
  constexpr double kShortestStep = 0x1p10;  // in roundings
  if (is_plain()) return most;
  double step = resolution_.longest_step(elapsed, most);
  for (Signal& signal : signals_) {
    for (int cut = 0; cut < kMostCuts && step > kShortestStep * rounding_at(elapsed); ++cut) {
      const double excess = bend(signal, elapsed, step);
      if (!(excess > 1)) break;
      step *= std::max(0.9 / std::sqrt(excess), 0.1);
    }
  }
  return step;
}

bool Forcing::may_jump(Interval span) {
  return std::ranges::any_of(signals_, [&](Signal& signal) {
    return !signal.values.is_local() &&
           signal.values.over(span).switching == formula::Switching::kJump;
  });
}

bool Forcing::jumps_at(double elapsed) {
  const double margin = rounding_at(elapsed);
  return may_jump({elapsed - margin, elapsed + margin});
}

Clock Forcing::beside(double elapsed, double side) {
  if (jumps_at(elapsed)) elapsed += side * rounding_at(elapsed);
  return {stage_.start + elapsed, elapsed};
}

// Counts steps that have no jump in them or on their start. Bounds shrink with their span, so a
// step that is clear among others is also clear by itself.
Index Forcing::steps_without_jump(Index step, Index most) {
  const auto early = [&](Index position) {
    const double elapsed = static_cast<double>(position) * stage_.dt();
    return elapsed - rounding_at(elapsed);
  };
  while (most > 0 && may_jump({early(step), early(step + most)})) most /= 2;
  return most;
}

Index Forcing::whole_steps(Index step) {
  if (is_plain()) return stage_.steps() - step;
  if (step < asked_ || step >= division_.until) {
    division_ = resolution_.division_at(step);
    whole_until_ = 0;
  }
  asked_ = step;
  if (division_.parts > 1) return 0;
  if (step >= whole_until_) whole_until_ = step + steps_without_jump(step, division_.until - step);
  return whole_until_ - step;
}

std::string Forcing::division_notice(Index step) const {
  return fmt::format(
      "From t = {:g}, dt = {:g} is divided wherever it would miss what a formula does in time",
      stage_.clock_at(static_cast<double>(step)).time, stage_.dt());
}

}  // namespace quench

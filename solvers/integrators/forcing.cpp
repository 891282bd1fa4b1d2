#include "solvers/integrators/forcing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace quench {
namespace {

constexpr double kShortestStep = 0x1p10;  // in roundings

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
    const TimeSignal::Trace trace =
        signal.is_local() ? TimeSignal::Trace{{}, Interval::point(0)}
                          : signal.trace(whole, {.first_pieces = 7, .most_splits = 96});
    double integral = 0;
    for (const TimeSignal::Piece& piece : trace.pieces)
      integral += piece.span.width() * (std::fabs(piece.first) + std::fabs(piece.last)) / 2;
    signal.watch(whole);
    const bool has_edge = signal.over(whole).switching == formula::Switching::kJump;
    signals_.push_back({std::move(signal), trace.range.width(), integral, has_edge});
  }
}

// The rounding of a time. It is twice the distance within which TimeResolution takes a switch to be
// on a step's end.
double Forcing::rounding_at(double elapsed) const {
  constexpr double kRounding = 0x1p-43;
  constexpr double kLeastShareOfStage = 1e-3;
  return kRounding *
         (std::fabs(stage_.start) + std::max(elapsed, kLeastShareOfStage * stage_.duration));
}

// The factor by which a step must shrink for the signal's second difference over it, or 1.
double Forcing::cut_for_bend(Signal& signal, Interval span) const {
  constexpr double kFaint = 0.01;  // of the amplitude, below which a tail is weighed more coarsely
  constexpr double kOfNegligible = 1e4;
  TimeSignal& values = signal.values;
  const double first = values.at(span.lower);
  const double centre = values.at(std::midpoint(span.lower, span.upper));
  const double last = values.at(span.upper);
  const double negligible = values.negligible(span.lower);
  // A faint tail that is long, as that of 1/sqrt(t), may still hold most of the integral.
  const double faint =
      std::min(std::max(kFaint * signal.amplitude, kOfNegligible * negligible),
               std::max(kFaint * signal.integral / span.width(), negligible / kOfNegligible));
  const double size = std::max({std::fabs(first), std::fabs(centre), std::fabs(last)}) + faint;
  const double bend = std::fabs(first - 2 * centre + last);
  return bend > most_bend_ * size ? std::max(0.9 * std::sqrt(most_bend_ * size / bend), 0.1) : 1;
}

// The factor by which a step must shrink for a moving feature, or 1. The feature must take many
// steps to come and go at a point that it is passing. Its bend says too little, because an edge
// crosses some point in any step.
double Forcing::cut_for_passage(Signal& signal, Interval span) const {
  constexpr double kOfNegligible = 10;
  constexpr double kRoundingOfBounds = 1e-6;
  constexpr double kCut = 0.7;
  TimeSignal& values = signal.values;
  const auto around = [&](double share) -> Interval {
    const double reach = share / std::sqrt(most_bend_) * span.width();
    return {span.lower - reach, span.upper + reach};
  };
  // Moves to a point that changes in that time, and gives its bounds if there is one.
  const auto watch = [&](Interval time) -> std::optional<formula::Enclosure> {
    values.watch(time);
    const formula::Enclosure bounds = values.over(time);
    if (bounds.range.width() <= kOfNegligible * values.negligible(span.lower)) return std::nullopt;
    return bounds;
  };
  const Interval for_edge = around(1.5);
  std::optional<formula::Enclosure> bounds = watch(span);
  // In a short time, the search may end beside an edge but on a point that it does not cross.
  if (!bounds && signal.has_edge) bounds = watch(for_edge);
  if (!bounds) return 1;

  const TimeSignal::Trace trace = values.trace(bounds->may_switch() ? for_edge : around(0.5),
                                               {.first_pieces = 8, .most_splits = 64});
  double way_back = -trace.range.width();
  for (const TimeSignal::Piece& piece : trace.pieces)
    way_back += std::fabs(piece.last - piece.first);
  // Where large terms cancel, the values are only their rounding, and far within their bounds.
  const double size = std::max(trace.range.magnitude(), kRoundingOfBounds * bounds->range.width());
  return way_back > size / 2 ? kCut : 1;
}

double Forcing::longest_step(double elapsed, double most) {
  constexpr int kMostCuts = 24;
  if (is_plain()) return most;
  double step = resolution_.longest_step(elapsed, most);
  for (Signal& signal : signals_) {
    for (int cuts = 0; cuts < kMostCuts && step > kShortestStep * rounding_at(elapsed); ++cuts) {
      const double margin = rounding_at(elapsed + step);
      const Interval span{elapsed + margin, elapsed + step - margin};
      const double cut =
          signal.values.is_local() ? cut_for_passage(signal, span) : cut_for_bend(signal, span);
      if (cut == 1) break;
      step *= cut;
    }
  }
  return step;
}

// Bisection by the bounds finds the peak. No step begins closer to it than the shortest, unless it
// lies at the start.
Forcing::Spike Forcing::sharpest_spike() {
  Spike sharpest;
  for (Signal& signal : signals_) {
    TimeSignal& values = signal.values;
    if (values.is_local()) continue;
    const auto height = [&](Interval span) {
      return std::pair(values.over(span).range.magnitude(),
                       std::fabs(values.at(std::midpoint(span.lower, span.upper))));
    };
    Interval top{0, stage_.duration};
    while (top.width() > rounding_at(top.lower)) {
      const Interval early{top.lower, std::midpoint(top.lower, top.upper)};
      const Interval late{early.upper, top.upper};
      top = height(late) > height(early) ? late : early;
    }
    const auto weight_within = [&](double reach) {
      const auto size_at = [&](double time) {
        return 0 <= time && time <= stage_.duration ? std::fabs(values.at(time)) : 0;
      };
      return reach * std::max(size_at(top.lower - reach), size_at(top.lower + reach));
    };
    const double shortest = kShortestStep * rounding_at(top.lower);
    const double in_step =
        top.lower == 0 ? shortest * std::fabs(values.at(0)) : weight_within(shortest);
    double in_all = in_step;
    for (int doublings = 1; std::ldexp(shortest, doublings) < stage_.duration; ++doublings)
      in_all = std::max(in_all, weight_within(std::ldexp(shortest, doublings)));
    if (in_step > sharpest.share * in_all) sharpest = {in_step / in_all, top.lower};
  }
  return sharpest;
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

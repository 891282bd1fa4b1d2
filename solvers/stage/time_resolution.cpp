#include "solvers/stage/time_resolution.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "solvers/stage/step_division.hpp"
#include "solvers/stage/time_signals.hpp"

namespace quench {
namespace {

// The last time before the first switch in `span`, for a stage that begins at `start`. Bounds that
// keep allowing a switch where there is none, as for t - t > 0, give none.
std::optional<double> first_switch(TimeSignal& signal, Interval span, double start) {
  constexpr double kPrecision = 0x1p-51;
  constexpr int kMostBounds = 400;
  double clear = span.lower;  // no switch lies before it
  double length = span.width();
  bool was_clear = false;
  for (int i = 0; i < kMostBounds && clear < span.upper; ++i) {
    const double end = i == 0 ? span.upper : std::min(clear + length, span.upper);
    const double precision = kPrecision * (std::fabs(start) + clear);
    // The spans overlap, because a kink exactly between two would belong to neither.
    if (signal.over({clear - 2 * precision, end}).may_switch()) {
      if (length <= precision) {
        const bool is_lone = !signal.over({end + 16 * length, end + 24 * length}).may_switch();
        return is_lone ? std::optional(clear) : std::nullopt;
      }
      length /= 2;
      was_clear = false;
    } else {
      clear = end;
      if (was_clear) length *= 2;
      was_clear = true;
    }
  }
  return std::nullopt;
}

// The next row of the signal's tables, if that is its first switch in `span`. This takes two
// bounds, where the search for a switch takes over a hundred.
std::optional<double> switch_at_row(TimeSignal& signal, Interval span, double start) {
  constexpr double kRoundingOfRow = 0x1p-49;
  const double row = signal.tables().next_row(span.lower);
  const double margin = kRoundingOfRow * (std::fabs(start) + row);
  const bool is_first = span.lower < row - margin && row < span.upper &&
                        !signal.over({span.lower, row - margin}).may_switch() &&
                        signal.over({row - margin, row + margin}).may_switch();
  return is_first ? std::optional(row) : std::nullopt;
}

// Whether the samples at the ends and the middle of `span` misrepresent the signal by more than
// `noise`.
bool hides_feature(TimeSignal& signal, Interval span, double noise) {
  constexpr double kMostDeviation = 0.2;  // from the samples' parabola, as a share of the range
  constexpr double kMostVariation = 1.5;  // as a multiple of the samples' own
  constexpr double kRoundingOfBounds = 1e-6;
  if (signal.tables().is_linear_between_rows() && signal.tables().next_row(span.lower) > span.upper)
    return false;
  signal.watch(span);
  const double middle = std::midpoint(span.lower, span.upper);
  noise += std::min(signal.negligible(span.lower), signal.negligible(span.upper));
  if (signal.over(span).range.width() <= noise) return false;

  const TimeSignal::Trace trace = signal.trace(span, {.first_pieces = 8, .most_splits = 64});
  const double first = signal.at(span.lower);
  const double centre = signal.at(middle);
  const double last = signal.at(span.upper);
  double deviation = 0;
  double variation = 0;
  double least_uncertainty = Interval::all().upper;
  for (const TimeSignal::Piece& piece : trace.pieces) {
    const double s = 2 * (piece.span.upper - middle) / span.width();
    const double parabola = centre + s * ((last - first) + s * (first - 2 * centre + last)) / 2;
    deviation = std::max(deviation, std::fabs(piece.last - parabola));
    variation += std::fabs(piece.last - piece.first);
    least_uncertainty = std::min(least_uncertainty, piece.uncertainty);
  }
  // Where large terms cancel, the bounds stay wide and the values are only their rounding.
  if (std::isfinite(least_uncertainty)) noise += kRoundingOfBounds * least_uncertainty;
  if (trace.range.width() <= noise) return false;
  // A moving edge passes some point at any time, so only what comes and goes there counts.
  if (signal.is_local())
    return variation > kMostVariation * (std::fabs(centre - first) + std::fabs(last - centre));
  return deviation > kMostDeviation * trace.range.width();
}

}  // namespace

struct TimeResolution::Signals {
  std::vector<TimeSignal> all;
  // The window of steps that was last divided, and the parts of each of its steps.
  Index window = -1;
  WindowParts parts{};

  Index parts_of(Index step, double dt, Index steps) {
    if (step / kStepsInWindow != window) {
      window = step / kStepsInWindow;
      parts.fill(1);
      for (TimeSignal& signal : all)
        divide_steps(signal, dt, steps, window * kStepsInWindow, parts);
    }
    return parts[step % kStepsInWindow];
  }
};

TimeResolution::TimeResolution(std::span<const Expr> formulas, const Stage& stage)
    : is_constant_(std::ranges::none_of(formula::post_order(formulas), is_clock)),
      start_(stage.start),
      duration_(stage.duration),
      dt_(stage.dt()),
      steps_(stage.steps()),
      signals_(std::make_unique<Signals>()) {
  if (!is_constant_) signals_->all = time_signals(formulas, stage);
}

TimeResolution::TimeResolution(TimeResolution&& other) noexcept = default;
TimeResolution& TimeResolution::operator=(TimeResolution&& other) noexcept = default;
TimeResolution::~TimeResolution() = default;

double TimeResolution::longest_step(double elapsed, double most) const {
  constexpr double kRounding = 0x1p-44;    // of a time, with room for what a formula adds
  constexpr double kShortestStep = 0x1p6;  // in roundings
  if (signals_->all.empty()) return most;
  double step = std::isfinite(most) ? most : duration_ - elapsed;
  const auto scale = [&] { return std::fabs(start_) + elapsed + step; };
  const auto inside = [&] {
    return Interval{elapsed + kRounding * scale(), elapsed + step - kRounding * scale()};
  };
  const auto can_shrink = [&] { return step > kShortestStep * kRounding * scale(); };

  for (TimeSignal& signal : signals_->all) {
    if (signal.is_local() || !can_shrink()) continue;
    std::optional<double> time = switch_at_row(signal, inside(), start_);
    if (!time) time = first_switch(signal, inside(), start_);
    if (time) step = *time - elapsed;
  }
  for (TimeSignal& signal : signals_->all) {
    constexpr int kMostHalvings = 40;
    double noise = 0;
    for (int i = 0; i < kMostHalvings && can_shrink(); ++i, step /= 2) {
      if (!hides_feature(signal, inside(), noise)) break;
      // A power of t looks alike on every scale, so what is small beside the first span must pass.
      if (i == 0) noise = 1e-6 * std::fabs(signal.at(elapsed + step) - signal.at(elapsed));
    }
  }
  return step;
}

TimeResolution::Division TimeResolution::division_at(Index step) const {
  constexpr Index kLookAhead = 16 * kStepsInWindow;
  if (signals_->all.empty() || step >= steps_) return {1, std::max(steps_, step + 1)};
  const Index parts = signals_->parts_of(step, dt_, steps_);
  const Index end = std::min(steps_, step - step % kStepsInWindow + kLookAhead);
  Index until = step + 1;
  while (until < end && signals_->parts_of(until, dt_, steps_) == parts) ++until;
  return {parts, until};
}

}  // namespace quench

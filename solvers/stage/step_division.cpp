#include "solvers/stage/step_division.hpp"

#include <algorithm>
#include <cmath>

namespace quench {
namespace {

constexpr Index kMarginSteps = 128;  // on either side of a window
constexpr Index kNearbySteps = 4;    // a pulse's tails are divided this far from a steep step

struct SteepStep {
  Index number;
  double steepness;  // the parts that would leave none steep
  double variation;
  std::vector<TimeSignal::Piece> pieces;  // those that the trace has resolved
  double coverage;                        // their share of the step
};

class StepDivider {
 public:
  StepDivider(TimeSignal& signal, double dt, Index steps, Index first)
      : signal_(signal),
        dt_(dt),
        steps_(steps),
        first_(first),
        begin_(std::max(first - kMarginSteps, Index{0})),
        end_(first + kStepsInWindow + kMarginSteps) {}

  void divide(WindowParts& parts) {
    constexpr double kMostParts = 0x1p30;
    signal_.watch(span_of(first_, first_ + kStepsInWindow));
    if (!measure_amplitude()) return;
    const std::vector<SteepStep> nearby = steep_steps(std::max(first_ - kNearbySteps, Index{0}),
                                                      first_ + kStepsInWindow + kNearbySteps);
    if (nearby.empty()) return;

    const std::vector<SteepStep> all = steep_steps(begin_, end_);
    const double weight =
        std::min(weight_in_steps(all), amplitude_ * static_cast<double>(steps_) / 2);
    // A value that is taken at a single instant, as by t == 1, is no pulse.
    if (weight <= amplitude_ / kMostParts) return;
    double variation = 0;
    for (const SteepStep& step : all) variation += step.variation;
    // A moving edge errs now one way and now the other as it passes the points.
    const double tolerance = signal_.is_local() ? 0.1 : 0.01;
    const double steepest = std::ranges::max(nearby, {}, &SteepStep::steepness).steepness;
    const auto needed = static_cast<Index>(
        std::ceil(std::min({steepest, variation / (2 * tolerance * weight), kMostParts})));
    if (needed <= 1) return;

    if (signal_.is_local()) {  // the other steps see the feature at other points
      for (Index& own : parts) own = std::max(own, needed);
      return;
    }
    const double flat = 1e-3 * std::min(amplitude_, weight);
    for (const SteepStep& steep : nearby) {
      const Index end = std::min(steep.number + kNearbySteps + 1, first_ + kStepsInWindow);
      for (Index step = std::max(steep.number - kNearbySteps, first_); step < end; ++step) {
        Index& own = parts[step - first_];
        if (own < needed && signal_.over(span_of(step, step + 1)).range.width() > flat)
          own = needed;
      }
    }
  }

 private:
  [[nodiscard]] Interval span_of(Index begin, Index end) const {
    return {static_cast<double>(begin) * dt_, static_cast<double>(end) * dt_};
  }

  // Returns whether the signal changes at all in the window and its margins.
  bool measure_amplitude() {
    const Interval span = span_of(begin_, end_);
    const double noise = std::min(signal_.negligible(span.lower), signal_.negligible(span.upper));
    if (signal_.over(span).range.width() <= noise) return false;
    // An odd number of pieces keeps the samples out of step with round periods.
    amplitude_ = signal_.trace(span, {.first_pieces = 7, .most_splits = 96}).range.width();
    return amplitude_ > noise;
  }

  // The steep steps from `begin` up to `end`, in order.
  std::vector<SteepStep> steep_steps(Index begin, Index end) {
    std::vector<SteepStep> steep;
    std::vector<std::pair<Index, Index>> pending{{begin, end}};
    while (!pending.empty()) {
      const auto [from, to] = pending.back();
      pending.pop_back();
      const formula::Enclosure bounds = signal_.over(span_of(from, to));
      if (bounds.range.width() <= amplitude_ / (bounds.may_switch() ? 8 : 4)) continue;
      if (to - from > 1) {
        pending.emplace_back((from + to) / 2, to);
        pending.emplace_back(from, (from + to) / 2);
      } else if (SteepStep step = examine(from, bounds.may_switch()); step.steepness > 1) {
        steep.push_back(std::move(step));
      }
    }
    return steep;
  }

  SteepStep examine(Index number, bool may_switch) {
    // Samples of a smooth pulse add up almost exactly, but at a kink only to second order.
    constexpr double kKinkFactor = 3;
    const TimeSignal::Trace trace =
        signal_.trace(span_of(number, number + 1),
                      {.first_pieces = 1, .most_splits = 160, .amplitude = amplitude_});
    SteepStep step{number, 0, 0, {}, 0};
    for (const TimeSignal::Piece& piece : trace.pieces) {
      if (piece.uncertainty > trace.resolution) continue;
      const double change = std::fabs(piece.last - piece.first);
      step.steepness = std::max(step.steepness, change * dt_ / piece.span.width());
      step.variation += change;
      step.coverage += piece.span.width() / dt_;
      step.pieces.push_back(piece);
    }
    step.steepness *= (may_switch ? kKinkFactor : 1) / (amplitude_ / 2);
    // What the trace had no splits left for is taken to be like the rest.
    if (step.coverage > 0) step.variation /= step.coverage;
    return step;
  }

  // The integral of |f - f0| over the window and its margins, divided by dt.
  double weight_in_steps(const std::vector<SteepStep>& steep) {
    constexpr double kGoldenRatio = 0.6180339887498949;  // spreads the samples within their steps
    std::vector<double> values;
    for (Index step = begin_; step < end_; ++step) {
      const auto number = static_cast<double>(step);
      values.push_back(signal_.at((number + std::fmod((number + 1) * kGoldenRatio, 1)) * dt_));
    }
    std::vector<double> sorted = values;
    std::ranges::nth_element(sorted, sorted.begin() + std::ssize(sorted) / 2);
    const double median = sorted[sorted.size() / 2];

    for (double& value : values) value = std::fabs(value - median);
    for (const SteepStep& step : steep) {
      double sum = 0;
      for (const auto& [span, first, last, uncertainty] : step.pieces)
        sum += span.width() * (std::fabs(first - median) + std::fabs(last - median)) / 2;
      values[step.number - begin_] = sum / (dt_ * step.coverage);
    }
    double weight = 0;
    for (const double value : values) weight += value;
    // What is switched on early was off before the stage. What is switched off early is a pulse.
    const double initial = signal_.at(0);
    if (first_ == 0 && (signal_.is_local() || std::fabs(initial) < std::fabs(median)))
      weight += kMarginSteps * std::fabs(initial - median);
    return weight;
  }

  TimeSignal& signal_;
  double dt_;
  Index steps_;  // of the stage
  Index first_;
  Index begin_;  // the window with its margins
  Index end_;
  double amplitude_ = 0;
};

}  // namespace

void divide_steps(TimeSignal& signal, double dt, Index steps, Index first, WindowParts& parts) {
  StepDivider(signal, dt, steps, first).divide(parts);
}

}  // namespace quench

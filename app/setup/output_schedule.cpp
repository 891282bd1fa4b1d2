#include "app/setup/output_schedule.hpp"

#include <algorithm>
#include <cmath>

namespace quench::app {
namespace {

constexpr double kRounding = 1e-12;
constexpr double kRowsPerStage = 100;

Schedule every(const Stage& stage, double time) {
  if (stage.is_adaptive()) return {time, stage.end(), false};
  return {stage.steps() > 0 ? time / stage.dt() : 1, stage.end()};
}

}  // namespace

Schedule Schedule::of_diagnostics(const Stage& stage) {
  constexpr double kIterationsPerRow = 10;
  if (stage.is_stationary()) return {stage.finds_modes() ? 1 : kIterationsPerRow, stage.end()};
  return every(stage, stage.diagnostics_every.value_or(stage.duration / kRowsPerStage));
}

// A check costs about three steps. A short stage has ten, and a long one has a hundred.
Schedule Schedule::of_checks(const Stage& stage) {
  constexpr double kStepsPerCheck = 256;
  constexpr double kMostRowsPerCheck = 10;
  constexpr double kRowsPerAdaptiveCheck = 2;
  if (stage.is_stationary()) return {stage.end(), stage.end()};
  const double rows =
      stage.is_adaptive()
          ? kRowsPerAdaptiveCheck
          : std::min(std::ceil(kStepsPerCheck * kRowsPerStage / stage.end()), kMostRowsPerCheck);
  return every(stage, rows * (stage.duration / kRowsPerStage));
}

Schedule Schedule::of_frames(const Stage& stage, std::optional<double> interval) {
  if (stage.is_stationary()) return {stage.end(), stage.end()};
  return every(stage, interval.value_or(stage.duration));
}

Schedule::Schedule(double interval, double end, bool counts_steps)
    : counts_steps_(counts_steps),
      slack_(counts_steps ? 0.25 : kRounding * end),
      interval_(std::max(std::min(interval, end), 4 * slack_)),
      end_(end) {}

double Schedule::position_of(Index output) const {
  const double position = static_cast<double>(output) * interval_;
  return counts_steps_ ? std::round(position) : position;
}

Index Schedule::first_output_after(double position) const {
  if (counts_steps_) position = std::floor(position);  // It may lie within a divided step.
  auto output = static_cast<Index>(position / interval_);
  while (position_of(output) <= position + slack_) ++output;
  return output;
}

double Schedule::next_after(double position) const {
  const double next = position_of(first_output_after(position));
  return next < end_ - slack_ ? next : end_;
}

bool Schedule::is_due(double position) const {
  return position == 0 || next_after(position - 2 * slack_) <= position + slack_;
}

Index Schedule::count() const { return end_ == 0 ? 1 : first_output_after(end_ - 2 * slack_) + 1; }

}  // namespace quench::app

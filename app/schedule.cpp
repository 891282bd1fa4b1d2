#include "app/schedule.hpp"

#include <algorithm>
#include <cmath>

namespace quench::app {
namespace {

Schedule every(const Stage& stage, double time) {
  return {stage.steps > 0 ? time / stage.dt() : 1, stage.steps};
}

}  // namespace

Schedule Schedule::of_diagnostics(const Stage& stage) {
  constexpr double kIterationsPerRow = 10;
  constexpr double kRowsPerStage = 100;
  if (stage.is_solve()) return {kIterationsPerRow, stage.max_iterations};
  return every(stage, stage.diagnostics_every.value_or(stage.duration / kRowsPerStage));
}

Schedule Schedule::of_snapshots(const Stage& stage) {
  if (stage.is_solve()) return {static_cast<double>(stage.max_iterations), stage.max_iterations};
  return every(stage, stage.snapshot_every.value_or(stage.duration));
}

Schedule::Schedule(double interval, Index last_step)
    : interval_(std::max(std::min(interval, static_cast<double>(last_step)), 1.0)),
      last_step_(last_step) {}

Index Schedule::step_of(Index output) const {
  return std::llround(static_cast<double>(output) * interval_);
}

Index Schedule::first_output_after(Index step) const {
  auto output = static_cast<Index>(static_cast<double>(step) / interval_);
  while (step_of(output) <= step) ++output;
  return output;
}

Index Schedule::next_after(Index step) const {
  return std::min(step_of(first_output_after(step)), last_step_);
}

Index Schedule::count() const {
  return last_step_ == 0 ? 1 : first_output_after(last_step_ - 1) + 1;
}

}  // namespace quench::app

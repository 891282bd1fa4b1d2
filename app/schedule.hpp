#pragma once

#include "solvers/description.hpp"

namespace quench::app {

// The steps of a stage at which an output is due: the first, the last, and the nearest to each
// multiple of an interval.
class Schedule {
 public:
  static Schedule of_diagnostics(const Stage& stage);
  static Schedule of_snapshots(const Stage& stage);

  // The interval counts steps, and need not be whole.
  Schedule(double interval, Index last_step);

  [[nodiscard]] Index next_after(Index step) const;
  [[nodiscard]] bool is_due(Index step) const { return step == 0 || next_after(step - 1) == step; }
  [[nodiscard]] Index count() const;

 private:
  [[nodiscard]] Index step_of(Index output) const;
  [[nodiscard]] Index first_output_after(Index step) const;

  double interval_;
  Index last_step_;
};

}  // namespace quench::app

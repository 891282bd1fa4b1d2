// Says when the rows of diagnostics, the snapshots, the frames of views and the checks are due in a
// stage.
#pragma once

#include "solvers/stage/stage.hpp"

namespace quench::app {

// The positions in a stage at which an output is due: the first, the last, and each multiple of an
// interval, or the nearest step to it where positions count steps.
class Schedule {
 public:
  static Schedule of_diagnostics(const Stage& stage);
  // The checks do not follow the deck's output, but fall on rows of the default diagnostics, whose
  // measurements they share.
  static Schedule of_checks(const Stage& stage);
  // The schedule of the snapshots or of a view. Without an interval, only the stage's ends are due.
  static Schedule of_frames(const Stage& stage, std::optional<double> interval);

  // An interval that counts steps need not be a whole number.
  Schedule(double interval, double end, bool counts_steps = true);

  [[nodiscard]] double next_after(double position) const;
  [[nodiscard]] bool is_due(double position) const;
  [[nodiscard]] Index count() const;

 private:
  [[nodiscard]] double position_of(Index output) const;
  [[nodiscard]] Index first_output_after(double position) const;

  bool counts_steps_;
  double slack_;  // positions that are closer than this are the same
  double interval_;
  double end_;
};

}  // namespace quench::app

// How far a stage has come: a live bar on a terminal, and plain lines in a batch log.
#pragma once

#include "app/driver/simulation.hpp"
#include "app/setup/format.hpp"

namespace quench::app {

class Progress {
 public:
  // Starts the stage's clock.
  Progress(Simulation& simulation, Log& log, bool quiet);

  [[nodiscard]] double seconds() const { return watch_.seconds(); }
  [[nodiscard]] double steps_between_updates() const;

  void set_row(const DiagnosticsRow& row);
  void update();
  void finish();

 private:
  [[nodiscard]] double rate() const;  // in steps a second
  [[nodiscard]] double fraction() const;
  [[nodiscard]] std::string values(int digits) const;
  [[nodiscard]] std::string status() const;

  const Problem& problem_;
  std::size_t index_;
  const Stage& stage_;
  const Stepper& stepper_;
  Log& log_;
  bool quiet_;
  Stopwatch watch_;
  Index first_step_;  // of this job
  double first_position_;
  double next_report_ = 0;  // on the watch
  DiagnosticsRow row_;
  double first_residual_ = 0;
};

}  // namespace quench::app

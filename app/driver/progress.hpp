// Reports how far a stage has come: as a live bar on a terminal, or as plain lines in a batch log.
#pragma once

#include "app/driver/simulation.hpp"
#include "app/setup/format.hpp"

namespace quench::app {

class Progress {
 public:
  // Starts timing the simulation's running stage.
  Progress(Simulation& simulation, Log& log, bool quiet);

  [[nodiscard]] double seconds() const { return stopwatch_.seconds(); }
  // The length of the next burst of steps, on this rank: about a tenth of a second of work.
  [[nodiscard]] double steps_between_updates() const;

  // Sets the diagnostics that the reports show.
  void set_row(const DiagnosticsRow& row);
  // Reports the progress, if a report is due.
  void update();
  // Prints the closing line of the stage.
  void finish();

 private:
  [[nodiscard]] double rate() const;  // steps per second
  [[nodiscard]] double fraction() const;
  [[nodiscard]] std::string values(int digits) const;
  [[nodiscard]] std::string status() const;

  Simulation& simulation_;
  const Stage& stage_ = simulation_.stage();
  const Stepper& stepper_ = simulation_.stepper();
  Log& log_;
  bool quiet_;
  Stopwatch stopwatch_;
  Index first_step_ = stepper_.step();  // not 0 in a resumed stage
  double first_position_ = stepper_.position();
  double next_report_;  // seconds on the stopwatch
  DiagnosticsRow row_;
  double first_residual_ = 0;
};

}  // namespace quench::app

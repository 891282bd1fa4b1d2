// Reports how far a stage has come: as a live bar on a terminal, or as plain lines in a batch log.
#pragma once

#include "app/driver/simulation.hpp"
#include "app/setup/format.hpp"

namespace quench::app {

// Prints lines of progress, and decides when the next one is due.
class ProgressLine {
 public:
  ProgressLine(Log& log, bool quiet, std::size_t stage, std::size_t stages);

  [[nodiscard]] double seconds() const { return stopwatch_.seconds(); }
  [[nodiscard]] bool is_due() const { return !quiet_ && seconds() >= next_report_; }
  void show(double fraction, const std::string& status);
  // If a line is due, shows one whose status is the time that is left.
  void update(double fraction);

 private:
  Log& log_;
  bool quiet_;
  std::string stage_;
  Stopwatch stopwatch_;
  double next_report_;                              // seconds on the stopwatch
  std::optional<std::pair<double, double>> first_;  // the seconds and fraction of the first update
};

// The values of the problem's headline columns in a row, as in " norm=1 energy=6.25".
std::string describe_headlines(const Problem& problem, const DiagnosticsRow& row, int digits);

// The progress of a Simulation.
class Progress {
 public:
  // Starts timing the simulation's running stage.
  Progress(Simulation& simulation, Log& log, bool quiet);

  [[nodiscard]] double seconds() const { return line_.seconds(); }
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
  [[nodiscard]] std::string status() const;

  Simulation& simulation_;
  const Stage& stage_ = simulation_.stage();
  const Stepper& stepper_ = simulation_.stepper();
  Log& log_;
  ProgressLine line_;
  Index first_step_ = stepper_.step();  // not 0 in a resumed stage
  double first_position_ = stepper_.position();
  DiagnosticsRow row_;
  double largest_residual_ = 0;  // not the first, which is tiny if the start is a saddle
};

}  // namespace quench::app

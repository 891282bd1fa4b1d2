// A problem being solved on a back end: its Domain, its Solver and the Stepper of the current
// stage. `quench run`, the benchmarks and the unit tests all step through this class. It records
// nothing; a Job adds the run directory. All methods but the accessors are collective.
//
//   Simulation simulation(problem, backend);
//   simulation.start();
//   simulation.advance_to(simulation.stage().end());
//   const double energy = simulation.diagnostics().at("energy");
//   simulation.next_stage();
#pragma once

#include <complex>

#include "app/output/stage_monitor.hpp"
#include "io/run/checkpoints.hpp"
#include "kernels/profiler_range.hpp"

namespace quench::app {

class Simulation {
 public:
  // Makes the Domain of stage `index`, but no fields: call start() or resume() next. The problem
  // and the back end must outlive the simulation, and `ranks` must be as many as the problem uses.
  Simulation(const Problem& problem, Backend& backend, Communicator ranks = Communicator::self(),
             const TransportOptions& transport = {}, std::size_t index = 0);

  // Sets the initial state and begins the first stage.
  void start();
  // Loads a checkpoint or a state file of the constructor's stage. Call begin_stage() next, unless
  // the simulation has finished or needs a new domain.
  void resume(const io::RestartPoint& point);
  // Resumes from any saved state. One that was saved between stages comes with each member's
  // last row of diagnostics, and ends the constructor's stage unless that has been made longer.
  void resume(const SavedState& saved, const StartPoint& start, bool between_stages,
              std::span<const DiagnosticsRow> last_rows, bool is_extended);
  // Loads the fields with which the last stage ended, on the grid of the constructor's stage, with
  // each member's last row of diagnostics. Call begin_stage() next.
  void take_over(const SavedState& saved, std::span<const DiagnosticsRow> last_rows);

  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] const Communicator& ranks() const { return ranks_; }
  // The running stage, or between stages the next one.
  [[nodiscard]] std::size_t stage_index() const { return index_; }
  [[nodiscard]] const Stage& stage() const { return problem_.stages.at(index_); }
  [[nodiscard]] bool finished() const { return index_ == problem_.stages.size(); }
  // Whether an earlier job began the stage.
  [[nodiscard]] bool is_resumed() const { return resumed_at_.has_value(); }
  Backend& backend() { return backend_; }
  Domain& domain() { return *domain_; }
  Solver& solver() { return *solver_; }
  Stepper& stepper();
  // The monitor compiles its kernels on first use, so a benchmark of steps never pays for them.
  StageMonitor& monitor();

  // Takes at most `most_steps` steps towards a position of the stage (see Stage::end), and never
  // passes it. Returns the number taken.
  Index advance_towards(double position, double most_steps);
  void advance_to(double position);
  bool has_reached(double position);

  // Measures the stage's columns of diagnostics.csv. Throws a NumericalError if the state is not
  // finite.
  DiagnosticsRow diagnostics() { return monitor().measure(); }
  // Gives every rank a field of the state file, such as "psi", over the whole grid with x fastest,
  // and for one member after another.
  std::vector<std::complex<double>> field(const std::string& name);

  // Ends the stage and begins the next, if there is one. See change_domain() for `scratch`.
  // A batch goes on in a new Simulation instead, by take_over().
  void next_stage(const std::filesystem::path& scratch = ".");

  // The steps of next_stage(), for a caller that has work to do between stages.
  void end_stage();
  [[nodiscard]] bool needs_new_domain() const { return !problem_.runs_on(*domain_, index_); }
  // Moves the fields onto the next stage's grid and split. They pass through a file in `directory`,
  // so that the two domains never hold memory together: the last stage's state file if there is
  // one and no Handover, or else a temporary file. `last_row` is that stage's last row of
  // diagnostics. For the result and `check_memory`, see Solver::note_new_grid.
  std::vector<Finding> change_domain(const std::filesystem::path& directory, bool has_state_file,
                                     const DiagnosticsRow& last_row, Numbers& check_memory);

  // Makes the stepper, unless the stage is already running. `saved` is that of a checkpoint within
  // the stage.
  void begin_stage(const SavedState* saved = nullptr);

 private:
  void make_domain();

  const Problem& problem_;
  Backend& backend_;
  Communicator ranks_;
  TransportOptions transport_;
  std::size_t index_;
  std::optional<StartPoint> resumed_at_;
  std::optional<ProfilerRange> stage_range_;
  // Each of the four members below refers to those before it.
  std::unique_ptr<Domain> domain_;
  std::unique_ptr<Solver> solver_;
  std::unique_ptr<Stepper> stepper_;
  std::optional<StageMonitor> monitor_;
};

}  // namespace quench::app

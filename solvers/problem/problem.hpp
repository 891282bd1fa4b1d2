// What the driver knows of an equation: a Problem makes a Solver, which makes a Stepper for each
// stage. All their work on a Domain is collective.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "solvers/base/warning.hpp"
#include "solvers/operators/finite_differences.hpp"
#include "solvers/stage/interpolation.hpp"
#include "solvers/stage/restart_state.hpp"

namespace quench {

// Diagnostics by column.
using DiagnosticsRow = std::map<std::string, double>;

// Numbers that whoever analyses a stage needs, by name.
using Constants = std::map<std::string, std::variant<double, std::vector<double>>>;

// What a solve drives down to its tolerance.
constexpr const char* kResidualColumn = "residual";

constexpr const char* kSolidMaskDataset = "solid";

class Stepper {
 public:
  virtual ~Stepper() = default;

  [[nodiscard]] virtual Index step() const = 0;
  [[nodiscard]] virtual bool finished() const = 0;

  // How far the stage has come: see Stage::end().
  [[nodiscard]] virtual double position() const { return static_cast<double>(step()); }
  // In a stage with free steps: makes them land on this position, and not pass it.
  virtual void stop_at(double /*position*/) {}

  // Takes that many steps or iterations, or fewer if the stage ends or a stop is reached.
  virtual void advance(Index steps) = 0;

  // Looking never changes the trajectory. Drop the result before the next call to the stepper.
  virtual State state() = 0;

  // The equation's own columns; may spoil the state's copies. Throws a NumericalError if the state
  // is not finite.
  virtual DiagnosticsRow diagnose(State state) = 0;

  // About its start, and the state that it last diagnosed.
  [[nodiscard]] virtual std::vector<Warning> warnings() const { return {}; }

  // For probes. It may refer to the stepper.
  virtual Interpolation interpolation() = 0;

  // Until the stage has finished: all that a later stepper needs, apart from the step and the time.
  virtual RestartState restart_state() = 0;

  // Throws a NumericalError if the finished stage failed.
  virtual void conclude(const DiagnosticsRow& /*last*/) const {}
};

class Solver {
 public:
  virtual ~Solver() = default;

  // Throws an InputError if the deck's is of no use.
  virtual void set_initial_state() = 0;

  // Once its fields have been resampled onto that stage's grid, from a state that had this row.
  virtual std::vector<Warning> note_new_grid(std::size_t index, const DiagnosticsRow& before) = 0;

  // Each needs the last stepper to be gone. Only the first applies the stage's `apply`.
  virtual std::unique_ptr<Stepper> begin_stage(std::size_t index) = 0;
  virtual std::unique_ptr<Stepper> resume_stage(std::size_t index,
                                                const StartPoint& start_point) = 0;

  // Between stages: the fields of a state file, under its names.
  virtual RestartState restart_state() = 0;
};

class Problem {
 public:
  virtual ~Problem() = default;

  int dimensions = 1;
  Precision precision = Precision::kDouble;
  std::vector<Stage> stages;

  [[nodiscard]] const Grid& grid(std::size_t stage = 0) const { return stages[stage].grid; }
  // Whether the stage is the first, or has another grid than the one before.
  [[nodiscard]] bool has_new_grid(std::size_t stage) const {
    return stage == 0 || grid(stage) != grid(stage - 1);
  }

  // Whether a stage writes snapshots and views. A solve does only if it ends the run.
  [[nodiscard]] bool has_frames(std::size_t stage) const {
    return !stages[stage].is_stationary() || stage + 1 == stages.size();
  }

  [[nodiscard]] virtual Decomposition split(std::size_t stage, int offered_ranks) const = 0;
  [[nodiscard]] virtual ArrayType field_type(std::size_t stage) const = 0;
  // The most of them that every stage can use.
  [[nodiscard]] int usable_ranks(int offered) const;
  [[nodiscard]] Domain domain_on(Backend& backend, const Communicator& ranks,
                                 const TransportOptions& transport = {},
                                 std::size_t stage = 0) const;
  // Whether the stage has the domain's grid, split and kind of field.
  [[nodiscard]] bool runs_on(const Domain& domain, std::size_t stage) const;

  // How operators are taken in a stage on blocks.
  [[nodiscard]] virtual DifferenceScheme difference_scheme(std::size_t stage) const = 0;
  // Lines for the user about what the solver has made of the stage.
  [[nodiscard]] virtual std::vector<std::string> describe_method(std::size_t /*stage*/) const {
    return {};
  }

  // On a larger box. Otherwise the fields keep their edge values.
  [[nodiscard]] virtual bool vanishes_beyond_box() const { return false; }
  [[nodiscard]] virtual Variables variables() const = 0;

  // What a state file holds.
  [[nodiscard]] virtual std::vector<NamedFormula> state_fields() const = 0;
  // Those, and the stage's part if it is not the whole box.
  [[nodiscard]] std::vector<NamedFormula> state_datasets(std::size_t stage) const {
    std::vector<NamedFormula> all = state_fields();
    if (!stages[stage].solid_mask.is_constant())
      all.push_back({kSolidMaskDataset, {stages[stage].solid_mask, ""}});
    return all;
  }

  // The columns of Stepper::diagnose, and the few of them that progress lines show.
  [[nodiscard]] virtual std::vector<std::string> columns() const = 0;
  [[nodiscard]] virtual std::vector<std::string> headline_columns() const = 0;

  [[nodiscard]] virtual Constants constants(std::size_t /*stage*/) const { return {}; }

  // The formulas that must be finite when a stage starts, apart from those that Stage holds.
  [[nodiscard]] virtual std::vector<Formula> coefficients(std::size_t stage) const = 0;
  // The same as the deck has them, if those are placed in the cells.
  [[nodiscard]] virtual std::vector<Formula> given_coefficients(std::size_t stage) const {
    return coefficients(stage);
  }

  // The most that a rank holds on its device during a stage.
  [[nodiscard]] virtual Index stage_bytes(std::size_t stage, const Decomposition& split) const = 0;

  // The most fields that a checkpoint holds during it.
  [[nodiscard]] virtual int restart_fields(std::size_t stage) const = 0;

  // What the deck alone shows. An equation adds its own to these.
  [[nodiscard]] virtual std::vector<Warning> warnings() const;

  // Throws an InputError if a stage's finite coefficients make no sense on `sample`, whatever the
  // state. Needs no field.
  [[nodiscard]] virtual std::vector<Warning> check_stage(std::size_t stage, Domain& domain,
                                                         const Block& sample) const = 0;

  // Of the fields that no file gives.
  [[nodiscard]] virtual std::vector<Formula> initial_formulas() const = 0;

  // Whether the initial state is the deck's, and not a guess of the solver's.
  [[nodiscard]] virtual bool has_initial_state() const = 0;

  // With no state yet. The problem must outlive the solver.
  [[nodiscard]] virtual std::unique_ptr<Solver> make_solver(Domain& domain) const = 0;
  [[nodiscard]] std::unique_ptr<Solver> start(Domain& domain) const {
    std::unique_ptr<Solver> solver = make_solver(domain);
    solver->set_initial_state();
    return solver;
  }
};

}  // namespace quench

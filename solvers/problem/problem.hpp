// What the driver knows of an equation. A Problem describes the fields and the columns, and has a
// StageModel for each stage. It makes a Solver, which holds the fields and makes a Stepper for each
// stage.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "solvers/operators/series.hpp"
#include "solvers/problem/solver.hpp"
#include "solvers/problem/stage_model.hpp"

namespace quench {

// Switches for the tests and the benchmark. None of them changes a bit of any result.
struct ExecutionOptions {
  int max_fused_steps = kDeepestHalo;  // the most steps or stages in one stencil kernel
};

class Problem {
 public:
  virtual ~Problem() = default;

  int dimensions = 1;
  Precision precision = Precision::kDouble;
  // A field's value in formulas and files, over the number that the device holds. A power of two.
  double field_unit = 1;
  // How many members of an ensemble are solved together, as a batch. The formulas hold what differs
  // between them; see kernels/formula/members.hpp.
  Index members = 1;
  std::vector<Stage> stages;
  // The initial state, by the name of the field. If it is empty, the solver makes a guess.
  std::map<std::string, std::variant<Formula, ArrayFile>> initial;
  ExecutionOptions execution;

  // The fields of the state, under their names in files. A complex formula marks a complex field.
  [[nodiscard]] virtual std::vector<NamedFormula> state_fields() const = 0;
  [[nodiscard]] virtual Variables variables() const = 0;
  // The columns of Stepper::diagnose, and the few of them that progress lines show.
  [[nodiscard]] virtual std::vector<std::string> columns() const = 0;
  [[nodiscard]] virtual std::vector<std::string> headline_columns() const = 0;
  // Whether the deck's units would leave the range of the precision, so that the solver has others.
  [[nodiscard]] virtual bool has_inner_units() const { return false; }
  // Whether the fields are 0 where a new grid's box is larger. Otherwise they keep their edge
  // values.
  [[nodiscard]] virtual bool vanishes_beyond_box() const { return false; }
  // The series that gives a field's values between the points as a stage ends, if it has one.
  [[nodiscard]] virtual std::optional<Series> series_of(const std::string& /*name*/,
                                                        std::size_t /*stage*/) const {
    return std::nullopt;
  }
  // Whether the fields are amounts per volume, whose integrals a coarser grid must keep, and the
  // grid may be graded or curvilinear.
  [[nodiscard]] virtual bool has_finite_volumes() const { return false; }
  // Whether one of the columns gives way to a user's column of the same name.
  [[nodiscard]] virtual bool yields_column(const std::string& /*name*/) const { return false; }
  // Whether the state is checked as it evolves.
  [[nodiscard]] virtual bool is_checked() const { return true; }
  // The warnings that the deck alone gives rise to. An equation adds its own to these.
  [[nodiscard]] virtual std::vector<Warning> warnings() const;

  // The problem must outlive what these two make. A new solver has no state yet.
  [[nodiscard]] virtual std::unique_ptr<StageModel> stage_model(std::size_t stage) const = 0;
  [[nodiscard]] virtual std::unique_ptr<Solver> make_solver(Domain& domain) const = 0;

  [[nodiscard]] const Grid& grid(std::size_t stage = 0) const { return stages[stage].grid; }
  // Whether the stage is the first, or has another grid than the one before.
  [[nodiscard]] bool has_new_grid(std::size_t stage) const {
    return stage == 0 || grid(stage) != grid(stage - 1);
  }
  // Whether a stage writes snapshots and views. A stationary one does only if it ends the run.
  [[nodiscard]] bool has_frames(std::size_t stage) const {
    return !stages[stage].is_stationary() || stage + 1 == stages.size();
  }
  [[nodiscard]] bool is_spectral(std::size_t stage) const {
    return stage_model(stage)->requirements().discretization == Discretization::kSpectral;
  }

  // Whether each field of the state is complex, and how many there are of each type.
  [[nodiscard]] std::vector<bool> complex_fields() const;
  [[nodiscard]] FieldCount state_count() const;
  // The datasets of a state file: the fields, and the stage's solid mask if it has one.
  [[nodiscard]] std::vector<NamedFormula> state_datasets(std::size_t stage) const;
  // The formulas of the initial fields that no file gives.
  [[nodiscard]] std::vector<Formula> initial_formulas() const;
  // Sets Stage::starts_smooth, for a problem whose initial state comes from no file.
  void find_smooth_starts();

  // Whether a stage can take the members together, from its `apply` or the initial state to its
  // outputs. If not, each needs a problem of its own.
  [[nodiscard]] bool can_batch(std::size_t stage) const;

  [[nodiscard]] Decomposition split(std::size_t stage, int offered_ranks) const;
  // The most ranks that every stage can use.
  [[nodiscard]] int usable_ranks(int offered) const;
  // The most fields that a stage holds at once, for its stepper and its outputs.
  [[nodiscard]] FieldCount fields_needed(std::size_t stage) const;
  // The most that a rank holds on its device during a stage, for all the members.
  [[nodiscard]] Index stage_bytes(std::size_t stage, const Mesh& mesh) const;

  // Collective.
  [[nodiscard]] Domain domain_on(Backend& backend, const Communicator& ranks,
                                 const TransportOptions& transport = {},
                                 std::size_t stage = 0) const;
  // Whether the stage has the domain's grid and split.
  [[nodiscard]] bool runs_on(const Domain& domain, std::size_t stage) const;

 private:
  std::set<std::size_t> mixed_starts_;  // the stages that start smooth for only some members
};

}  // namespace quench

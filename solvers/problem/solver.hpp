// Holds a problem's fields from stage to stage, and makes each stage's stepper. Every method is
// collective.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "solvers/problem/stepper.hpp"

namespace quench {

class Problem;

class Solver {
 public:
  Solver(const Problem& problem, Domain& domain);
  Solver(const Solver&) = delete;
  Solver& operator=(const Solver&) = delete;
  virtual ~Solver() = default;

  // Throws an InputError if the deck's initial state is of no use.
  virtual void set_initial_state() { assign(read_initial_state(), 0); }

  // Call once the fields have been resampled onto that stage's grid, from a state with this row.
  // Returns what the checks find of the change, and may add to the memory of Stepper::inspect.
  virtual std::vector<Finding> note_new_grid(std::size_t /*stage*/,
                                             const DiagnosticsRow& /*before*/,
                                             Numbers& /*check_memory*/) {
    return {};
  }

  // Lets the solver take up its running totals. Call it once the fields have been read from a file,
  // with each member's last row of the stage that wrote it.
  virtual void carry_on_from(std::span<const DiagnosticsRow> /*last*/) {}

  // The last stepper must be gone before either call. Only begin_stage() applies the stage's
  // `apply`.
  std::unique_ptr<Stepper> begin_stage(std::size_t stage);
  std::unique_ptr<Stepper> resume_stage(std::size_t stage, const StartPoint& start);

  // Between stages: the fields of a state file, under their names.
  RestartState restart_state();

  // The lines for the log that have come up since the last call.
  std::vector<std::string> take_notices() { return std::exchange(notices_, {}); }

 protected:
  void add_notice(std::string line) { notices_.push_back(std::move(line)); }
  [[nodiscard]] Domain& domain() const { return domain_; }
  [[nodiscard]] const FieldSet& fields() const { return pointers_; }
  [[nodiscard]] const std::vector<NamedFormula>& state_fields() const { return state_fields_; }
  [[nodiscard]] int number_of(const std::string& field) const;

  // Reads the initial fields that files give, and gives a formula for each initial field.
  std::vector<NamedFormula> read_initial_state();

  // Changes the named fields at once, at the start of a stage. The formulas may use those
  // operators.
  void assign(const std::vector<NamedFormula>& changes, std::size_t stage,
              std::span<const Expr> operators = {});

 private:
  // Gives the fields back the form that the deck's formulas know, if a stepper has changed it.
  virtual void end_stage() {}
  // Sees the state before the stage's `apply` changes it.
  virtual void before_apply(std::size_t /*stage*/) {}
  // Whether assign() must check that the new values are finite, or the equation does so afterwards.
  [[nodiscard]] virtual bool checks_changes() const { return true; }
  // The changes, with any more that keep the fields consistent with each other.
  [[nodiscard]] virtual std::vector<NamedFormula> completed(std::vector<NamedFormula> changes,
                                                            std::size_t /*stage*/) const {
    return changes;
  }
  // Checks and prepares the state with which a stage begins.
  virtual void prepare_stage(std::size_t stage) = 0;
  virtual std::unique_ptr<Stepper> make_stepper(std::size_t stage, const StartPoint& start) = 0;

  const Problem& problem_;
  Domain& domain_;
  std::vector<NamedFormula> state_fields_;
  std::vector<Field> fields_;
  FieldSet pointers_;
  std::vector<std::string> notices_;
};

}  // namespace quench

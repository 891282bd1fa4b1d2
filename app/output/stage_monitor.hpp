// Measures a running stage without changing its trajectory and without touching a file. It holds
// the kernels of the stage's diagnostics, and its observers.
#pragma once

#include "app/output/observer.hpp"
#include "solvers/observe/user_diagnostics.hpp"
#include "solvers/problem/derived_fields.hpp"

namespace quench::app {

class StageMonitor {
 public:
  // Collective. `stepper` runs stage `index` of the problem, and must outlive the monitor.
  StageMonitor(Domain& domain, const Problem& problem, std::size_t index, Stepper& stepper);

  [[nodiscard]] Domain& domain() const { return domain_; }
  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] const Stage& stage() const { return stage_; }
  [[nodiscard]] Stepper& stepper() const { return stepper_; }
  [[nodiscard]] Clock clock() const { return stage_.clock_at(stepper_.position()); }
  [[nodiscard]] const auto& observers() const { return observers_; }

  // The variables, the interpolation and the state include the derived fields, such as dx(u), that
  // the stage's outputs use. Drop the state before the stepper advances.
  [[nodiscard]] const Variables& variables() const { return derived_.variables(); }
  Interpolation interpolation() { return derived_.extended(stepper_.interpolation()); }
  State state() { return derived_.of(stepper_.state(), clock()); }

  // Collective. Measures every column. Throws a NumericalError if the state of any member is not
  // finite.
  ByMember<DiagnosticsRow> measure_members();
  DiagnosticsRow measure() { return only(measure_members()); }

 private:
  Domain& domain_;
  const Problem& problem_;
  const Stage& stage_;
  Stepper& stepper_;
  DerivedFields derived_;
  UserDiagnostics user_diagnostics_;
  std::vector<std::unique_ptr<Observer>> observers_;
};

// Returns the fields of a state file, which the solver holds between stages.
State state_between_stages(const Problem& problem, Solver& solver);

}  // namespace quench::app

#pragma once

#include "solvers/equations/problem.hpp"
#include "solvers/integrators/compensated_sum.hpp"
#include "solvers/integrators/etdrk4.hpp"

namespace quench::equations {

// Between steps, both methods hold nothing but the fields at the points, and their remainders.
class EquationsStepper final : public Stepper {
 public:
  EquationsStepper(const EquationsProblem& problem, std::size_t index, Domain& domain,
                   FieldSet fields, RestartState named_fields, const StartPoint& start_point);

  [[nodiscard]] Index step() const override { return step_; }
  [[nodiscard]] bool finished() const override { return step_ == stage_.steps(); }
  void advance(Index steps) override;
  State state() override;
  DiagnosticsRow diagnose(State state) override;
  [[nodiscard]] std::vector<Warning> warnings() const override { return warnings_; }
  Interpolation interpolation() override;
  RestartState restart_state() override { return remainders_.added_to(named_fields_); }

 private:
  const EquationsProblem& problem_;
  std::size_t index_;
  Domain& domain_;
  const Stage& stage_;
  std::vector<Field*> fields_;
  RestartState named_fields_;
  Remainders remainders_;
  std::optional<HaloExchange> halos_;
  std::optional<Rk4> stencil_;
  std::optional<Etdrk4> spectral_;
  GridKernel columns_;
  std::vector<Warning> warnings_;
  Index step_;
};

}  // namespace quench::equations

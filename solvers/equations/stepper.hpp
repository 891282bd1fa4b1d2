#pragma once

#include "solvers/compensated_sum.hpp"
#include "solvers/equations/exponential.hpp"
#include "solvers/equations/problem.hpp"

namespace quench::equations {

Memory remembered(const EquationsProblem& problem, std::span<Field* const> fields);

// Between steps, both methods hold nothing but the fields at the points, and their remainders.
class EquationsStepper final : public Stepper {
 public:
  EquationsStepper(const EquationsProblem& problem, std::size_t index, Domain& domain,
                   std::vector<Field*> fields, const Onset& onset);

  [[nodiscard]] Index step() const override { return step_; }
  [[nodiscard]] bool finished() const override { return step_ == stage_.steps; }
  void advance(Index steps) override;
  State state() override;
  Row diagnose(State state) override;
  [[nodiscard]] std::vector<Warning> warnings() const override { return warnings_; }
  Interpolation interpolation() override;
  Memory memory() override { return remainders_.added_to(remembered(problem_, fields_), fields_); }

 private:
  const EquationsProblem& problem_;
  std::size_t index_;
  Domain& domain_;
  const Stage& stage_;
  std::vector<Field*> fields_;
  Remainders remainders_;
  std::optional<RungeKutta> stencil_;
  std::optional<Exponential> spectral_;
  std::vector<Pass> measures_;  // the columns, in order
  std::vector<Warning> warnings_;
  Index step_;
};

}  // namespace quench::equations

// The equation as a system for RungeKutta, which needs halos and no transposes.
#pragma once

#include "solvers/compensated_sum.hpp"
#include "solvers/differences/runge_kutta.hpp"
#include "solvers/gpe/diagnostics.hpp"

namespace quench::gpe {

Differencing stencil_scheme(const Stage& stage, const Model& model);
System stencil_system(const Stage& stage, const Model& model, Precision precision);

class StencilStep final : public Stepper {
 public:
  StencilStep(Domain& domain, const Stage& stage, const Model& model, std::vector<Field*> psi,
              const Onset& onset);

  [[nodiscard]] Index step() const override { return step_; }
  [[nodiscard]] bool finished() const override { return step_ == stage_.steps; }
  void advance(Index steps) override;
  State state() override { return {psi_}; }
  Row diagnose(State state) override;
  [[nodiscard]] std::vector<Warning> warnings() const override { return warnings_; }
  Interpolation interpolation() override;
  Memory memory() override;

 private:
  // Each component's mu that lets damping keep the norm, or its own.
  std::vector<double> holding_potentials(std::span<Field* const> psi, const Clock& clock);

  Domain& domain_;
  const Stage& stage_;
  std::vector<Field*> psi_;
  Remainders remainders_;
  Hamiltonian hamiltonian_;
  Halos halos_;
  Diagnostics diagnostics_;
  std::optional<StencilPass> expectations_;  // by component: of H, and of 1
  std::optional<RungeKutta> steps_;
  std::vector<Warning> warnings_;
  Index step_;
};

}  // namespace quench::gpe

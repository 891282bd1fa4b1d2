// The equation as a system for Rk4, which needs halos and no transposes.
#pragma once

#include "solvers/gpe/diagnostics.hpp"
#include "solvers/integrators/compensated_sum.hpp"
#include "solvers/integrators/rk4.hpp"

namespace quench::gpe {

DifferenceScheme stencil_scheme(const Stage& stage, const Model& model);
SemiDiscreteSystem stencil_system(const Stage& stage, const Model& model);

class StencilStep final : public Stepper {
 public:
  StencilStep(Domain& domain, const Stage& stage, const Model& model, std::vector<Field*> psi,
              const StartPoint& start_point, int max_fused_stages);

  [[nodiscard]] Index step() const override { return step_; }
  [[nodiscard]] bool finished() const override { return step_ == stage_.steps(); }
  void advance(Index steps) override;
  State state() override { return {psi_}; }
  DiagnosticsRow diagnose(State state) override;
  [[nodiscard]] std::vector<Warning> warnings() const override { return warnings_; }
  Interpolation interpolation() override;
  RestartState restart_state() override;

 private:
  // Each component's mu that lets damping keep the norm, or its own.
  Bindings holding_potentials(std::span<Field* const> psi, const Clock& clock);

  const Stage& stage_;
  std::vector<Field*> psi_;
  Remainders remainders_;
  Hamiltonian hamiltonian_;
  HaloExchange halos_;
  Diagnostics diagnostics_;
  std::optional<StencilKernel> expectations_;  // by component: of H, and of 1
  std::optional<Rk4> steps_;
  std::vector<Warning> warnings_;
  Index step_;
};

}  // namespace quench::gpe

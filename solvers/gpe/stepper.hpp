// What the steppers of a condensate share: psi, the stage's Hamiltonian, and what outputs see.
#pragma once

#include "solvers/fields/field_pool.hpp"
#include "solvers/gpe/diagnostics.hpp"

namespace quench::gpe {

class GpeStepper : public Stepper {
 public:
  [[nodiscard]] Index step() const final { return step_; }
  [[nodiscard]] bool finished() const override { return step_ == stage_.steps(); }
  State state() override { return {psi_}; }
  DiagnosticsRow diagnose(State state) override {
    return diagnostics_->measure(std::move(state), stage_.clock_at(position()));
  }
  [[nodiscard]] std::vector<Warning> warnings() const override { return diagnostics_->warnings(); }
  // Cubic in each variable, with the nodes beyond the faces wrapped or reflected into the box.
  Interpolation interpolation() final;

 protected:
  GpeStepper(Domain& domain, const Stage& stage, const Model& model, FieldSet psi, Index step)
      : domain_(domain),
        stage_(stage),
        psi_(std::move(psi)),
        hamiltonian_(stage, model, domain),
        step_(step) {}

  Domain& domain_;
  const Stage& stage_;
  FieldSet psi_;
  Hamiltonian hamiltonian_;
  Index step_;                              // a time step, or a ground state's iteration
  std::optional<Diagnostics> diagnostics_;  // each stepper makes these, with its own derivatives
};

}  // namespace quench::gpe

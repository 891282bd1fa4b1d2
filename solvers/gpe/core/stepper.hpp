// What the steppers of a condensate share: psi, the stage's Hamiltonian, what outputs see, and the
// checks of the state.
#pragma once

#include "solvers/fields/field_pool.hpp"
#include "solvers/gpe/core/diagnostics.hpp"
#include "solvers/gpe/core/edge_check.hpp"

namespace quench::gpe {

class GpeStepper : public Stepper {
 public:
  [[nodiscard]] Index step() const override { return step_; }
  State state() override { return {psi_}; }
  DiagnosticsRow diagnose(State state) override;
  // Cubic in each variable, with the nodes beyond the faces wrapped or reflected into the box.
  Interpolation interpolation() final;

  // The box and the grid of a stationary state, for which the whole tail counts.
  std::vector<Finding> inspect(Numbers& memory) override;

 protected:
  GpeStepper(Domain& domain, const Stage& stage, const Model& model, FieldSet psi, Index step);

  // The diagnostics of the present state. A row that output has just asked for serves again.
  const DiagnosticsRow& present_row();
  // Psi at the grid's points. It may lag behind the state by a part of a step, if that saves work.
  virtual State state_at_points() { return state(); }
  // Adds what the edge check finds to `findings`.
  void inspect_box(Numbers& memory, std::vector<Finding>& findings);
  // Adds a finding that blames the grid along `axis` for this spectral tail.
  void blame_grid(double tail, std::vector<Finding>& findings, const char* axis);

  Domain& domain_;
  const Stage& stage_;
  FieldSet psi_;
  Hamiltonian hamiltonian_;
  Index step_;                              // a ground state's iteration
  std::optional<Diagnostics> diagnostics_;  // each stepper makes these, with its own derivatives

 private:
  EdgeCheck edges_;
  DiagnosticsRow row_;
  Index step_of_row_ = -1;
};

}  // namespace quench::gpe

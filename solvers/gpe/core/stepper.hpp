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
  ByMember<DiagnosticsRow> diagnose_members(State state) override;
  // Cubic in each variable, with the nodes beyond the faces wrapped or reflected into the box.
  Interpolation interpolation() final;

  // The box and the grid of a stationary state, for which the whole tail counts.
  ByMember<std::vector<Finding>> inspect_members(std::span<Numbers> memories) override;

 protected:
  GpeStepper(Domain& domain, const Stage& stage, const Model& model, FieldSet psi, Index step);

  // The diagnostics of the present state, in the model's units. Rows that output has just asked for
  // serve again.
  const ByMember<DiagnosticsRow>& present_rows();
  // Psi at the grid's points. It may lag behind the state by a part of a step, if that saves work.
  virtual State state_at_points() { return state(); }
  // What the edge check finds.
  ByMember<std::vector<Finding>> inspect_box(std::span<Numbers> memories);
  // A finding that blames the grid along `axis` for the spectral tail of a member with that row.
  static Finding blame_grid(double tail, const DiagnosticsRow& row, const char* axis);

  Domain& domain_;
  const Stage& stage_;
  FieldSet psi_;
  Hamiltonian hamiltonian_;
  Index step_;                              // a ground state's iteration
  std::optional<Diagnostics> diagnostics_;  // each stepper makes these, with its own derivatives

 private:
  EdgeCheck edges_;
  ByMember<DiagnosticsRow> rows_;
  Index step_of_rows_ = -1;
};

}  // namespace quench::gpe

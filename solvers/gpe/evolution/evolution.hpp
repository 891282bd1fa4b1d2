// What the two methods of evolving a condensate share: the control of their steps, and the checks
// of the tail and of what the stage should conserve.
#pragma once

#include "solvers/gpe/core/stepper.hpp"
#include "solvers/integrators/step_control.hpp"

namespace quench::gpe {

class Evolution : public GpeStepper {
 public:
  [[nodiscard]] Index step() const final { return control_->step(); }
  [[nodiscard]] double position() const final { return control_->position(); }
  [[nodiscard]] bool finished() const final { return control_->finished(); }
  [[nodiscard]] bool heeds_stops() const final { return true; }
  void plan_steps() final { control_->plan(); }
  void stop_at(double position) final { control_->stop_at(position); }
  void advance(Index steps) final { control_->advance(steps); }
  std::vector<Finding> inspect(Numbers& memory) final;

 protected:
  using GpeStepper::GpeStepper;

  // Each method's constructor must call this before it restores a saved state.
  void control_steps_of(TimeIntegrator& integrator, const StartPoint& start);
  // The angle by which the grid's shortest wave turns in the whole stage.
  [[nodiscard]] double phase_of_shortest_wave() const;

  std::unique_ptr<StepControl> control_;

 private:
  // The tail of the present state, which has been diagnosed.
  virtual SpectralTail spectral_tail(Numbers& memory) = 0;
  // Whether the steps are beyond the method's limit for the present state.
  virtual bool is_unstable() = 0;

  void inspect_start(std::vector<Finding>& findings);
  void inspect_tail(Numbers& memory, std::vector<Finding>& findings);
  void inspect_rough_tail(const SpectralTail& tail, std::vector<Finding>& findings);
  void inspect_norm(Numbers& memory, std::vector<Finding>& findings);
  void inspect_energy(Numbers& memory, std::vector<Finding>& findings);
};

}  // namespace quench::gpe

// What the two methods of evolving a condensate share: the control of their steps, and the checks
// of the tail and of what the stage should conserve.
#pragma once

#include "solvers/gpe/core/stepper.hpp"
#include "solvers/gpe/evolution/top_hat_check.hpp"
#include "solvers/integrators/step_control.hpp"
#include "solvers/stage/formula_range.hpp"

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
  ByMember<std::vector<Finding>> inspect_members(std::span<Numbers> memories) final;

 protected:
  using GpeStepper::GpeStepper;

  // Each method's constructor must call this before it restores a saved state.
  void control_steps_of(TimeIntegrator& integrator, const StartPoint& start);
  // The angle by which the grid's shortest wave turns in the whole stage.
  [[nodiscard]] double phase_of_shortest_wave() const;

  std::unique_ptr<StepControl> control_;

 private:
  using Findings = std::vector<Finding>;

  // The tails of the present state, which has been diagnosed.
  virtual ByMember<SpectralTail> spectral_tails(std::span<Numbers> memories) = 0;
  // Whether the steps are beyond the method's limit for the present state.
  virtual ByMember<bool> are_unstable() = 0;
  // Adds what only this method checks.
  virtual void inspect_method(std::span<Numbers> /*memories*/, std::span<Findings> /*findings*/) {}

  void inspect_tails(std::span<Numbers> memories, std::span<Findings> findings);
  void inspect_top_hats(std::span<Findings> findings);
  // The next four inspect one member.
  void inspect_rough_tail(const SpectralTail& tail, Findings& findings);
  void inspect_start(Index member, Findings& findings);
  void inspect_norm(Index member, Numbers& memory, Findings& findings);
  void inspect_energy(Index member, Numbers& memory, Findings& findings);

  TopHatCheck top_hats_{domain_, stage_, hamiltonian_.model};
  TimeIndependence time_independence_{parts_of(hamiltonian_.model.coefficients()), stage_};
  std::string way_to_shorter_steps_;  // as of this inspection
};

}  // namespace quench::gpe

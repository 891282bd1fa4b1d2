// The steppers of a heat stage: forward Euler (euler.cpp), RKL2 and implicit steps
// (second_order_steps.cpp), and the steady solve (steady_state.cpp). All of them build their
// kernels from the stage's FiniteVolumeBalance.
#pragma once

#include <functional>

#include "solvers/heat/stage/stage_context.hpp"

namespace quench::heat {

// A method's needs, and the way to make its stepper.
struct StepperRecipe {
  int held;       // the fields that the stepper keeps, apart from the state
  int temporary;  // the further fields that it takes during a step
  int restart;    // how many of the held fields a checkpoint needs
  std::function<std::unique_ptr<Stepper>(StageContext& context, const StartPoint& start)> make;
  bool uses_multigrid = false;
};

StepperRecipe euler_recipe(bool keeps_peak);
StepperRecipe second_order_recipe(const HeatProblem& problem, std::size_t stage);
StepperRecipe steady_state_recipe();
// The recipe for the method that the deck gives a stage.
StepperRecipe recipe_of(const HeatProblem& problem, std::size_t stage);

class HeatStepper : public Stepper {
 public:
  template <class Derived>
  static std::unique_ptr<Stepper> make(StageContext& context, const StartPoint& start) {
    return std::make_unique<Derived>(context, start);
  }

  [[nodiscard]] Index step() const final { return step_; }
  [[nodiscard]] bool finished() const override { return position() >= stage_.end(); }
  State state() final { return context_.state(clock()); }
  Interpolation interpolation() final { return context_.interpolation(); }
  ByMember<DiagnosticsRow> diagnose_members(State state) final {
    state = {};  // its copies are not needed, and explaining a failure takes their memory
    return measure();
  }

  // The steps so far for each evaluation of the stencil. The benchmark scales its times by this.
  [[nodiscard]] virtual double steps_per_evaluation() const { return 1; }

 protected:
  HeatStepper(StageContext& context, Index step) : context_(context), step_(step) {}

  // Restores the saved state, and says whether there was one.
  bool restores(const StartPoint& start) {
    if (start.saved != nullptr) restore(domain_, *start.saved, restart_state());
    return start.saved != nullptr;
  }
  virtual ByMember<DiagnosticsRow> measure() { return context_.diagnose(clock()); }
  [[nodiscard]] Clock clock() const { return stage_.clock_at(position()); }

  StageContext& context_;
  Domain& domain_ = context_.domain();
  const Stage& stage_ = context_.stage();
  const FiniteVolumeBalance& balance_ = context_.balance();
  Index step_;
};

}  // namespace quench::heat

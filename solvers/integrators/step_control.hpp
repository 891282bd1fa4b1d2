// Chooses the steps of a condensate or of a deck's own equations, and has an integrator take them.
// Every choice follows from the state and the count of steps, so a resumed run repeats it, and a
// fixed step never depends on the output. All methods but the accessors are collective.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "solvers/integrators/time_integrator.hpp"

namespace quench {

class StepControl {
 public:
  // What a control is made from. All of it but `formulas` and `start` must outlive the control.
  struct Inputs {
    Domain& domain;
    const Stage& stage;
    TimeIntegrator& integrator;
    std::vector<Expr> formulas;  // all that may depend on time
    const StartPoint& start;
    std::vector<std::string>& notices;  // takes lines for the log
  };

  static std::unique_ptr<StepControl> make(const Inputs& inputs);
  // How many copies of the carried fields a control holds while the integrator steps.
  static int copies(const Stage& stage);

  virtual ~StepControl() = default;

  [[nodiscard]] Index step() const { return step_; }
  [[nodiscard]] virtual double position() const = 0;
  [[nodiscard]] bool finished() const { return position() >= stage_.end(); }
  // The steps as they would go on.
  [[nodiscard]] virtual Steps next() const = 0;
  // A sentence that tells the user how to get shorter steps.
  [[nodiscard]] std::string way_to_shorter_steps() const;

  // Makes the choices that are due before the next step.
  virtual void plan() {}
  // The next advance() ends at this position at the latest.
  void stop_at(double position) { stop_ = position; }
  void advance(Index steps);

  virtual RestartState restart_state() = 0;

 protected:
  explicit StepControl(const Inputs& inputs)
      : stage_(inputs.stage), integrator_(inputs.integrator), step_(inputs.start.step) {}

  // Takes at least one step and at most `most`, without passing `stop`. Returns their number.
  virtual Index take_some(Index most, double stop) = 0;

  const Stage& stage_;
  TimeIntegrator& integrator_;

 private:
  Index step_;
  double stop_ = stage_.end();
};

// What the check of the spectral tail has found, if the steps are beyond their limit.
Finding unstable_step_finding(double tail_gain, const StepControl& control);

std::unique_ptr<StepControl> make_divided_steps(const StepControl::Inputs& inputs);
std::unique_ptr<StepControl> make_adaptive_steps(const StepControl::Inputs& inputs);

}  // namespace quench

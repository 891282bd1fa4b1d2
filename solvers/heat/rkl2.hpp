// Steps of any length by Rkl2Coefficients. Its stages go several to a pass where the back end can.
// A last pass adds the increment and finds the new rate, which starts the next step and gives the
// error.
#pragma once

#include "solvers/heat/stage_context.hpp"
#include "solvers/integrators/rkl2_coefficients.hpp"
#include "solvers/integrators/step_controller.hpp"

namespace quench::heat {

class Rkl2 final : public HeatStepper {
 public:
  // The rate lasts. Stages hold the last two increments and write two more.
  static constexpr StageContext::StepperFields kFields{.held = 1, .temporary = 4, .restart = 1};

  Rkl2(StageContext& context, const StartPoint& start_point);

  [[nodiscard]] Index step() const override { return step_; }
  [[nodiscard]] double position() const override {
    return stage().is_adaptive() ? elapsed_ : static_cast<double>(step_);
  }
  [[nodiscard]] bool finished() const override { return position() >= stage().end(); }
  void stop_at(double position) override { stop_ = position; }
  void advance(Index steps) override;
  RestartState restart_state() override;

  [[nodiscard]] Index stages_taken() const { return stages_taken_; }

 private:
  // A step that may yet be rejected.
  struct Trial {
    Field u;
    Field rate;
    Field peak;
    Results results;
  };

  [[nodiscard]] StencilKernelSpec describe_stages(int depth) const;
  [[nodiscard]] StencilKernelSpec describe_closing() const;
  [[nodiscard]] bool needs_results() const {
    return stage().is_adaptive() || context().stiffness_varies();
  }
  [[nodiscard]] Clock clock_after(double elapsed) const {
    return {stage().start + elapsed, elapsed};
  }

  Field increment_over(double dt, const Rkl2Coefficients& scheme);
  Trial close(Field& increment, double of_increment, double dt, double elapsed);
  void take(Trial trial, double elapsed);
  void step_towards(double goal);

  // Where the rate is linear and does not change with time: the change of the drive for an
  // increment.
  std::optional<formula::Expr> rhs_change_;
  std::vector<StageContext::Blocked> kernels_;
  StencilKernel closing_;
  StepController control_;
  Field rate_;
  double stiffness_ = 0;
  double elapsed_;
  double stop_;
  Index step_;
  Index stages_taken_ = 0;
};

}  // namespace quench::heat

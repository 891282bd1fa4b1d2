// Forward Euler, u += dt power / capacity, several steps to a pass where the back end can.
#pragma once

#include "solvers/heat/stage_context.hpp"

namespace quench::heat {

class Euler final : public HeatStepper {
 public:
  // A step writes the new state and peak beside the old ones.
  static StageContext::StepperFields fields(bool keeps_peak) {
    return {.held = 0, .temporary = keeps_peak ? 2 : 1, .restart = 0};
  }

  // Throws an InputError if the stage's own dt is unstable.
  Euler(StageContext& context, const StartPoint& start_point);

  [[nodiscard]] Index step() const override { return step_; }
  [[nodiscard]] double position() const override { return position_after(taken_); }
  [[nodiscard]] bool finished() const override { return position() >= stage().end(); }
  void stop_at(double position) override;
  void advance(Index steps) override;
  RestartState restart_state() override;

 private:
  DiagnosticsRow measure() override;
  [[nodiscard]] StencilKernelSpec describe(int depth) const;
  [[nodiscard]] double position_after(Index steps) const;
  void plan_steps(double stop);
  // Gives the state and the peak that it replaced.
  std::array<Field, 2> run(StageContext::Blocked& blocked);
  void exchange_state(std::array<Field, 2>& other);
  void step_within_moving_limit();

  std::vector<StageContext::Blocked> kernels_;
  double stiffness_ = 0;
  Index step_;

  // The equal steps from one position to the next stop.
  double from_;
  double stop_;
  Index planned_;
  Index taken_;
  double dt_;
};

}  // namespace quench::heat

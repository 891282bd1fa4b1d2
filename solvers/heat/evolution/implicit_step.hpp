// One step of Alexander's diagonally implicit Runge-Kutta method of two stages, which is of second
// order and L-stable. With g = 1 - 1/sqrt(2), the heat Q that a cell takes up obeys
//
//   Q_1 = g dt P(u + D_1, t + g dt),
//   Q_2 = (1 - g)/g Q_1 + g dt P(u + D_2, t + dt),     u' = u + D_2.
//
// No stage is explicit, so the rate at the start serves only to predict and to estimate the error.
// Every method is collective.
#pragma once

#include "solvers/heat/evolution/stage_equations.hpp"

namespace quench::heat {

class ImplicitStep {
 public:
  using Accuracy = implicit::StageEquations::Accuracy;

  // The increment and the known heat, which become the new state and rate, and the new peak.
  static constexpr int kTemporaryFields = 3;
  static constexpr int kHeldFields = implicit::StageEquations::kFields;

  explicit ImplicitStep(StageContext& context) : context_(context) {}

  // A step of no length, which gives the rate and the range of the present state.
  StepTrial evaluate(const Clock& clock);
  // A step from the present state, or nothing if a stage does not converge. The results have the
  // range, and the error if the steps are adaptive. The new rate is that of the last stage. Only
  // such a rate `predicts`: that of a state itself is too rough in the stiff modes.
  std::optional<StepTrial> attempt(const StepSpan& span, Field& rate, bool predicts,
                                   const Accuracy& accuracy);

 private:
  [[nodiscard]] Expr final_rate() const;
  [[nodiscard]] StencilKernelSpec describe_evaluation() const;
  [[nodiscard]] StencilKernelSpec describe_first_guess() const;
  [[nodiscard]] StencilKernelSpec describe_second_guess() const;
  [[nodiscard]] std::optional<StencilKernel> prepare_estimate() const;
  [[nodiscard]] StencilKernelSpec describe_closing() const;

  StageContext& context_;
  Domain& domain_ = context_.domain();
  const FiniteVolumeBalance& balance_ = context_.balance();
  implicit::StageEquations equations_{context_};
  StencilKernel evaluation_ = context_.prepare(describe_evaluation());
  StencilKernel first_guess_ = context_.prepare(describe_first_guess());
  StencilKernel second_guess_ = context_.prepare(describe_second_guess());
  std::optional<StencilKernel> estimate_ = prepare_estimate();
  StencilKernel closing_ = context_.prepare(describe_closing());
};

}  // namespace quench::heat

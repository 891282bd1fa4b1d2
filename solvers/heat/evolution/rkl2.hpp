// One step of super-time-stepping by RKL2, which is stable for any dt given enough stages; see
// Rkl2Coefficients. Several stages are fused into one kernel where the back end gains by that. A
// closing kernel adds the increment and finds the new rate, which starts the next step and gives
// the error estimate. Every method is collective.
//
// The members of a batch may need different numbers of stages. The weights depend on that number
// only through dt / stability_bound. So a member's own step is the start of the widest scheme's,
// with dt stretched by the ratio of their bounds. The kernels hold its increments divided by that
// stretch, and keep them once its stages are over.
#pragma once

#include "solvers/heat/evolution/step_trial.hpp"
#include "solvers/heat/stage/batching.hpp"
#include "solvers/integrators/rkl2_coefficients.hpp"

namespace quench::heat {

class Rkl2Step {
 public:
  // The stages hold the last two increments and write two more.
  static constexpr int kTemporaryFields = 4;

  explicit Rkl2Step(StageContext& context) : context_(context) {}

  // A step of no length, which gives the rate of the present state.
  StepTrial evaluate(const Clock& clock);
  // A step from the present state, whose rate is `rate`. If the steps are adaptive, the results
  // have the error and the range; if the stiffness varies, they have that too. Each member
  // has its own scheme.
  StepTrial attempt(const StepSpan& span, std::span<const Rkl2Coefficients> schemes, Field& rate);

 private:
  [[nodiscard]] std::optional<Expr> change_of_rhs() const;
  [[nodiscard]] Expr stretch() const;
  [[nodiscard]] Expr at_own_time(const Expr& expr, int fused) const;
  void set_schemes(std::span<const Rkl2Coefficients> schemes, const Rkl2Coefficients& widest);
  [[nodiscard]] StencilKernelSpec describe_stages(int depth) const;
  [[nodiscard]] StencilKernelSpec describe_closing() const;
  [[nodiscard]] FusedKernels prepare_stages() const;
  Field increment_over(const StepSpan& span, const Rkl2Coefficients& scheme, Field& rate);
  StepTrial close(Field& increment, Field& rate, double of_increment, const StepSpan& span);

  StageContext& context_;
  Domain& domain_ = context_.domain();
  const FiniteVolumeBalance& balance_ = context_.balance();
  bool has_own_schemes_ = domain_.members() > 1 && may_differ_in_stiffness(context_.model());
  MemberScalars schemes_{domain_, ScalarArg("scheme"), 2};  // the stretch and the number of stages
  Bindings bound_schemes_ = has_own_schemes_ ? schemes_.bindings() : Bindings{};
  std::optional<Expr> rhs_change_ = change_of_rhs();
  FusedKernels kernels_ = prepare_stages();
  StencilKernel closing_ = context_.prepare(describe_closing());
};

}  // namespace quench::heat

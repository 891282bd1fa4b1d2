// Heat conduction during one stage: its fields, its balance, and all that the steppers have in
// common.
#pragma once

#include "solvers/exec/stencil_kernel.hpp"
#include "solvers/heat/finite_volume.hpp"
#include "solvers/heat/problem.hpp"
#include "solvers/stage/workspace.hpp"

namespace quench::heat {

// Every method is collective.
class StageContext {
 public:
  // `fields` are those of the problem's state. While the context lives, the temperature's field
  // holds u instead. With `saved`, the fields are left for the stepper to restore.
  StageContext(const HeatProblem& problem, std::size_t stage, Domain& domain, FieldSet fields,
               const SavedState* saved);
  StageContext(const StageContext&) = delete;
  StageContext& operator=(const StageContext&) = delete;
  ~StageContext() = default;

  // The workspace of a stage, given the fields that its stepper holds and takes for a while, and
  // how many of the former a checkpoint needs.
  struct StepperFields {
    int held;
    int temporary;
    int restart;
  };
  static Workspace workspace(const HeatProblem& problem, std::size_t stage,
                             const StepperFields& stepper);

  // Turns the fields back into those of the deck. Nothing else may be called afterwards.
  void release_fields();

  [[nodiscard]] Domain& domain() const { return domain_; }
  [[nodiscard]] const Stage& stage() const { return problem_.stages[index_]; }
  [[nodiscard]] const Model& model() const { return problem_.models[index_]; }
  [[nodiscard]] const CellCoordinates& cells() const { return cells_; }
  [[nodiscard]] const FiniteVolumeBalance& balance() const { return balance_; }
  [[nodiscard]] HaloExchange& halos() { return halos_; }
  [[nodiscard]] Field& u() const { return *fields_.front(); }
  [[nodiscard]] Field* peak() const { return problem_.keeps_peak ? fields_[1] : nullptr; }

  // Binds the fields that the balance reads, followed by `others`.
  [[nodiscard]] Bindings bindings(const Bindings& others = {});
  // A kernel that can use the balance's formulas.
  StencilKernel prepare(StencilKernelSpec spec);

  // Kernels of several steps, from the deepest down to that of one. describe(n) gives that of n
  // steps.
  struct Blocked {
    int depth;
    StencilKernel kernel;
  };
  std::vector<Blocked> prepare_blocked(const std::function<StencilKernelSpec(int)>& describe,
                                       int deepest);

  // A bound on the fastest rate of decay: Euler's method is stable for dt up to 2 over it.
  double stiffness(const Clock& clock);
  [[nodiscard]] bool stiffness_varies() const { return stiffness_varies_; }

  RestartState restart_state();
  State state();
  // A solve may pass through states in which the coefficients are out of range.
  DiagnosticsRow diagnose(const Clock& clock, bool checks_ranges = true);
  Interpolation interpolation();

  // Throws a NumericalError that names a coefficient which has gone wrong, or else says `symptom`.
  [[noreturn]] void fail(const Clock& clock, const std::string& symptom);

 private:
  [[nodiscard]] Field* liquid() const { return problem_.melts() ? fields_.back() : nullptr; }
  [[nodiscard]] BalanceOptions choose_options(const SavedState* saved);
  void encode();
  StencilKernel prepare_decoding();
  void decode_into(Field& temperature, Field* peak);
  StencilKernel prepare_diagnostics();

  const HeatProblem& problem_;
  std::size_t index_;
  Domain& domain_;
  FieldSet fields_;
  CellCoordinates cells_;
  CoefficientCache cache_;
  HaloExchange halos_;
  FiniteVolumeBalance balance_;
  Field area_;
  bool stiffness_varies_;
  std::optional<StencilKernel> decoding_;  // unless the fields are the deck's as they stand
  StencilKernel diagnostics_;
  StencilKernel stiffness_;
};

// The deepest of StageContext::prepare_blocked's passes that takes no more than `steps`.
StageContext::Blocked& deepest_within(std::vector<StageContext::Blocked>& kernels, Index steps);

// What the steppers do alike.
class HeatStepper : public Stepper {
 public:
  explicit HeatStepper(StageContext& context) : context_(context) {}

  State state() final { return context_.state(); }
  Interpolation interpolation() final { return context_.interpolation(); }
  DiagnosticsRow diagnose(State state) final {
    state = {};  // its copies are not needed, and explaining a failure takes their memory
    return measure();
  }

 protected:
  // Whether there was a memory to recall.
  bool restores(const StartPoint& start_point) {
    if (start_point.saved != nullptr)
      restore(context_.domain(), *start_point.saved, restart_state());
    return start_point.saved != nullptr;
  }
  virtual DiagnosticsRow measure() { return context_.diagnose(clock()); }
  [[nodiscard]] StageContext& context() const { return context_; }
  [[nodiscard]] const Stage& stage() const { return context_.stage(); }
  [[nodiscard]] Clock clock() const { return stage().clock_at(position()); }

 private:
  StageContext& context_;
};

}  // namespace quench::heat

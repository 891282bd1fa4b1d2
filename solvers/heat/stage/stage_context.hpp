// What the steppers of one heat stage share: the fields, the finite-volume balance with its cached
// coefficients, and the diagnostics.
#pragma once

#include "solvers/exec/member_scalars.hpp"
#include "solvers/exec/stencil_kernel.hpp"
#include "solvers/heat/balance/finite_volume.hpp"
#include "solvers/heat/core/problem.hpp"

namespace quench::heat {

// Kernels by the number of steps that they fuse. lower_bound(n) finds the deepest of at most n
// steps.
using FusedKernels = std::map<Index, StencilKernel, std::greater<>>;

// Turns the heat in the part into the column stored_heat, which adds `offset` to the heat above the
// temperature `base`. A run that began in a version without that column has no offset.
struct HeatLedger {
  double base = 0;
  double offset = 0;
  bool has_offset = false;
};

// Every method is collective.
class StageContext {
 public:
  // `fields` are those of the problem's state. While the context lives, the temperature's field
  // holds u instead. With `saved`, the fields are left for the stepper to restore, and so are the
  // ledgers. `averaged` is the stage's model as the cells see it.
  StageContext(const HeatProblem& problem, std::size_t stage, Model averaged, Domain& domain,
               FieldSet fields, ByMember<HeatLedger> ledgers, const SavedState* saved);
  StageContext(const StageContext&) = delete;
  StageContext& operator=(const StageContext&) = delete;
  ~StageContext() = default;

  // Decodes u back into the deck's fields. Nothing else may be called afterwards.
  void release_fields();

  [[nodiscard]] Domain& domain() const { return domain_; }
  [[nodiscard]] const Stage& stage() const { return problem_.stages[index_]; }
  [[nodiscard]] const Model& model() const { return problem_.models[index_]; }
  [[nodiscard]] const CellCoordinates& cells() const { return cells_; }
  [[nodiscard]] const FiniteVolumeBalance& balance() const { return balance_; }
  // The temperature that a member's u is measured from.
  [[nodiscard]] double reference(Index member = 0) const { return references_[member]; }
  [[nodiscard]] bool keeps_peak() const { return problem_.keeps_peak; }
  [[nodiscard]] HaloExchange& halos() { return halos_; }
  [[nodiscard]] Field& u() const { return *fields_.front(); }
  // The peak temperature, and a new field for it. Neither has memory unless the problem keeps a
  // peak.
  [[nodiscard]] Field& peak() { return keeps_peak() ? *fields_[1] : no_peak_; }
  [[nodiscard]] Field make_peak() { return keeps_peak() ? domain_.make_field(kReal) : Field{}; }

  // Binds the fields that the balance reads, followed by `others`.
  [[nodiscard]] Bindings bindings(const Bindings& others = {});
  // The integrals in the source. bindings() binds those of the last call of integrate(), which
  // takes them at the state u + scale change, or at u. Each stage of a step needs that call if they
  // vary.
  [[nodiscard]] const Integrals& integrals() const { return averaged_.integrals; }
  void integrate(const Bindings& clock, Field& change, double scale);
  void integrate(const Bindings& clock) { integrate(clock, u(), 0); }

  // Compiles a kernel that may use the balance's formulas.
  StencilKernel prepare(StencilKernelSpec spec);

  // The kernel of one step, and those of up to `deepest` fused steps that the back end gains by.
  // describe(n) gives the kernel of n steps.
  FusedKernels prepare_fused(const std::function<StencilKernelSpec(int)>& describe, int deepest);

  // A bound on the fastest rate of decay: the CFL limit of forward Euler is 2 / stiffness.
  ByMember<double> stiffnesses(const Clock& clock);
  double stiffness(const Clock& clock) { return largest_of(stiffnesses(clock)); }
  [[nodiscard]] bool stiffness_varies() const { return stiffness_varies_; }

  // Updates the peaks of the faces. Steppers call it once u holds the state after a step, and may
  // fuse several steps only if watches_each_step() is false.
  void after_step(const Clock& clock);
  [[nodiscard]] bool watches_each_step() const { return problem_.keeps_face_peak; }

  RestartState restart_state();
  State state(const Clock& clock);
  // The gain of enthalpy since the run began, if that is known.
  ByMember<std::optional<double>> stored_heat(const Clock& clock);
  // Measures heat's columns. A steady solve may pass through states whose coefficients are out of
  // range, so it checks the ranges only in its last.
  ByMember<DiagnosticsRow> diagnose(const Clock& clock, bool checks_ranges = true);
  Interpolation interpolation();  // in interpolation.cpp

  // Throws a NumericalError that names a coefficient which has gone wrong, or else says `symptom`.
  [[noreturn]] void fail(const Clock& clock, const std::string& symptom);

 private:
  [[nodiscard]] Field* liquid() const { return problem_.melts() ? fields_.back() : nullptr; }
  [[nodiscard]] MaterialCodes find_material_codes();
  [[nodiscard]] ByMember<double> choose_references(const SavedState* saved);
  [[nodiscard]] BalanceOptions choose_options();
  [[nodiscard]] Field* face_peak() const { return problem_.keeps_face_peak ? fields_[2] : nullptr; }
  State deck_fields();
  void prepare_integrals();
  [[nodiscard]] KernelSpec describe_face_peak() const;
  [[nodiscard]] KernelSpec describe_derived() const;
  void decode_into(Field& temperature, Field& peak);
  // The helpers of diagnose() and stored_heat(), which diagnostics.cpp defines.
  [[nodiscard]] bool checks_rounding() const;
  StencilKernel prepare_diagnostics();
  Results run_diagnostics(const Clock& clock);
  DiagnosticsRow row_of(const MemberResults& results, const Clock& clock);

  const HeatProblem& problem_;
  std::size_t index_;
  Domain& domain_;
  FieldSet fields_;
  Model averaged_;
  bool has_capacity_table_;
  ByMember<HeatLedger> ledgers_;
  ByMember<double> references_;
  MemberScalars base_of_heat_{domain_, ScalarArg("base_of_heat")};
  CellCoordinates cells_{domain_.grid(), stage().boundaries};
  CoefficientCache cache_{domain_};
  HaloExchange halos_{domain_, cells_.periodic(), u().type()};
  FiniteVolumeBalance balance_;
  Field area_;
  Field no_peak_;
  bool stiffness_varies_;
  std::optional<StencilKernel> decoding_;  // absent if u is simply T, and the only field
  std::optional<StencilKernel> face_peak_;
  std::optional<StencilKernel> links_;  // for the gradient near slanted edges
  std::optional<StencilKernel> derived_;
  StencilKernel diagnostics_ = prepare_diagnostics();
  StencilKernel stiffness_;
};

}  // namespace quench::heat

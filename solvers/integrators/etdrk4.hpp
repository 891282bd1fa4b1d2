// Cox and Matthews's ETDRK4 for du/dt = L u + N(u, t). With v the modes of u, E = exp(L dt/2) and
// Q = (E - 1) / L,
//
//   a = E v + Q N(v),   b = E v + Q N(a),   c = E a + Q (2 N(b) - N(v)),
//   v' = E^2 v + f1 N(v) + f2 (N(a) + N(b)) + f3 N(c).
//
// N is dealiased by the two-thirds rule along each axis. A step starts and ends in real space,
// because modes that were kept between steps would let a real field grow an imaginary part wherever
// L is unstable.
//
// In single precision the last stage gives v' - v, which is added to u in real space by a
// compensated sum.
#pragma once

#include <optional>

#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/integrators/rk4.hpp"
#include "solvers/operators/linear_split.hpp"
#include "solvers/operators/spectral_derivatives.hpp"
#include "solvers/stage/stage.hpp"

namespace quench {

// E, Q, f1, f2 and f3 for that value of L dt, accurate near 0 too.
std::vector<Value> etdrk4_weights(const Value& z, const Expr& dt);

class Etdrk4 {
 public:
  // The split of each rate, and its weights. Making a plan takes no memory on the device.
  struct Plan {
    struct OfField {
      bool complex;         // whether the field's rate is complex
      bool stored_complex;  // whether its arrays in real space are complex
      std::vector<LinearSplit::Term> rest;
      std::vector<Value> weights{};  // uniform values, or loads of the field's own arrays
      std::vector<Value> stored{};   // what those arrays hold
      bool is_read = false;          // whether any field's nonlinear rest reads it

      [[nodiscard]] int kept_rates() const { return rest.empty() ? 0 : 3; }
    };

    Plan(const Mesh& mesh, const Stage& stage, const SemiDiscreteSystem& system);

    // The workspace of a stepper with this plan, its remainders and its control of steps included.
    [[nodiscard]] Workspace workspace(const Stage& stage) const;

    CoefficientCache cache;
    SpectralDerivatives operators;
    std::vector<OfField> of_fields;
    bool compensates;
    bool needs_partial_sum = false;   // some rest has several terms, which are added up in an array
    bool needs_complex_work = false;  // some field is real, and is transformed in a complex array
  };

  Etdrk4(Domain& domain, const Stage& stage, const SemiDiscreteSystem& system);

  // Collective. Takes `count` steps.
  void advance(const FieldSet& u, const FieldSet& remainders, const Steps& steps, Index count);

  // Whether any rest moves a wave of the state to other wavenumbers.
  [[nodiscard]] bool scatters() const;
  // A complex field that holds nothing between steps.
  Field& spare_field() { return work_.front().modes; }

 private:
  static constexpr int kPhases = 5;  // the transform of u, and then each stage

  // The arrays and kernels of one field.
  struct FieldWork {
    Field next;   // the field's next values in real space
    Field modes;  // v, the modes of the field as the step began
    std::vector<Field> rates;
    std::vector<Field> weights;
    Field start{};  // in a compensated step, the field as the step began
    std::vector<SpectralPipeline> phases{};
    std::optional<GridKernel> add_change{};
    std::optional<GridKernel> fill_weights{};
  };

  [[nodiscard]] FieldWork make_work(int field);
  void set_dt(double dt);
  [[nodiscard]] SpectralPipeline prepare(int field, int phase) const;
  // Leaves the pipeline carrying the modes that the phase transforms: those of u, or of N.
  void transform(SpectralPipeline& pipeline, int field, int phase) const;

  Domain& domain_;
  const Stage& stage_;
  Plan plan_;
  // The axes of the transforms. They run forward from z to x, so that the sweep with the most
  // arrays reads them in order.
  std::vector<int> axes_;
  SpectralPipeline derivatives_ = plan_.operators.prepare(domain_);
  std::vector<Field> derived_ = domain_.make_fields(plan_.operators.fields().complex, kComplex);
  std::vector<FieldWork> work_;  // by field
  Field partial_sum_;
  Field complex_work_;
  double dt_ = 0;  // the step for which the weights have been worked out
};

}  // namespace quench

// Cox and Matthews's ETDRK4 for du/dt = L u + N(u, t). With v the modes of u, E = exp(L dt/2) and
// Q = (E - 1) / L,
//
//   a = E v + Q N(v),   b = E v + Q N(a),   c = E a + Q (2 N(b) - N(v)),
//   v' = E^2 v + f1 N(v) + f2 (N(a) + N(b)) + f3 N(c).
//
// White noise W adds S W to c and v', and half of that to a and b. With z = L dt, the weight
// S = dt sqrt(phi_1(2 Re z)) exp(i Im z / 2) gives each mode the variance that it gains under L.
//
// The sweep that ends the transform of N also forms the next stage, and begins its way back. For a
// single field, the sweep that ends that way also evaluates N and begins its transform.
//
// A step starts and ends at the points, because modes that were kept between steps would let a real
// field grow an imaginary part wherever L is unstable. In single precision the last stage gives
// v' - v, which is added to u by a compensated sum.
#pragma once

#include <optional>

#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/integrators/etdrk4_plan.hpp"
#include "solvers/stage/stage.hpp"

namespace quench {

class Etdrk4 {
 public:
  // Collective.
  Etdrk4(Domain& domain, const Stage& stage, const SemiDiscreteSystem& system);

  // Collective. Takes `count` steps. The first of a stage removes the modes that a series lacks.
  void advance(const FieldSet& u, const FieldSet& remainders, const Steps& steps, Index count);

  [[nodiscard]] const Series& series(int field) const { return plan_.of_fields[field].series; }
  // The domain of a field's modes, and an array of them that holds nothing between steps.
  [[nodiscard]] Domain& spectrum(int field) const {
    return series(field).is_half_spectrum ? *half_spectrum_ : domain_;
  }
  Field& spare_modes(int field) { return work_[field].in_transit; }
  // Fields for kDerived that hold nothing between steps.
  FieldSet spare_derived() { return pointers(derived_); }

 private:
  static constexpr int kStages = 4;

  // The arrays and kernels of one field.
  struct FieldWork {
    Field modes;       // v, the modes of the field as the step began
    Field in_transit;  // what is being transformed
    std::vector<Field> rates;
    std::vector<Field> weights;
    Field partial_sum{};  // of the terms of N
    Field noise{};        // S W
    Field stage{};        // in a compensated step: the field at a stage, and then its change
    std::optional<SpectralPipeline> truncate{};
    std::optional<SpectralPipeline> find_modes{};
    std::optional<SpectralPipeline> draw_noise{};
    // The pipelines of each stage. All fields' rates are gathered before any field is overwritten.
    std::vector<SpectralPipeline> gather{};
    std::vector<SpectralPipeline> update{};
    std::optional<GridKernel> add_change{};
    std::optional<GridKernel> fill_weights{};
  };

  [[nodiscard]] FieldWork make_work(int field);
  [[nodiscard]] SpectralPipeline make_pipeline(int field) const;
  [[nodiscard]] SpectralPipeline prepare_noise(int field) const;
  void prepare_stage(int field, int stage, FieldWork& work) const;
  // Appends all of N's transform but its last sweep, which leaves the pipeline carrying the result.
  void append_rest(SpectralPipeline& pipeline, int field, int stage) const;
  // Appends the last sweep of N's transform, and the way back with the values of the next stage.
  void append_update(SpectralPipeline& pipeline, int field, int stage) const;
  // Whether a stage leaves its last sweep to the next, which evaluates N in it.
  [[nodiscard]] bool joins_stages() const;

  void set_dt(double dt);
  [[nodiscard]] std::vector<Bindings> bindings(const FieldSet& read, const FieldSet& written);
  void run_stage(int stage, const std::vector<Bindings>& arrays, const Clock& clock);
  void draw_noise(const std::vector<Bindings>& arrays, const Steps& next);

  Domain& domain_;
  Etdrk4Plan plan_;
  std::unique_ptr<Domain> half_spectrum_;
  std::vector<Field> derived_ = domain_.make_fields(plan_.derived_fields().complex, kComplex);
  std::vector<FieldWork> work_;  // by field
  double dt_ = 0;                // the step for which the weights have been worked out
};

}  // namespace quench

// What ETDRK4 makes of a system: the split of each rate, each field's series and weights, and the
// arrays that they take. Making a plan takes no memory on the device.
#pragma once

#include "solvers/integrators/rk4.hpp"
#include "solvers/operators/linear_split.hpp"
#include "solvers/operators/series.hpp"
#include "solvers/operators/spectral_operators.hpp"

namespace quench {

// E, Q, f1, f2 and f3 for that value of L dt, accurate near 0 too.
std::vector<Value> etdrk4_weights(const Value& z, const Expr& dt);

// The split of a field's rate without its noise, as the series between the system's walls can take
// it.
LinearSplit spectral_split(const Grid& grid, const SemiDiscreteSystem& system, int field);
// The series of each field. Those that a nonlinear term with a derivative moves or reads are
// dealiased.
std::vector<Series> series_of_fields(const Grid& grid, const SemiDiscreteSystem& system);

struct Etdrk4Plan {
  static constexpr ArrayArg kWeights = ArrayArg::field("weight", kComplex);

  struct OfField {
    bool complex;         // whether the field's rate is complex
    bool stored_complex;  // whether its arrays at the points are complex
    Series series;
    std::vector<LinearSplit::Term> rest{};
    std::vector<LinearSplit::Term> noise{};
    // ETDRK4's weights for each mode: uniform values, or loads of kWeights.
    Value half_step{};            // E
    Value half_gain{};            // Q
    Value of_first{};             // f1
    Value of_middle{};            // f2
    Value of_last{};              // f3
    Value change{};               // E^2 - 1, for a compensated step
    Value of_noise{};             // S
    std::vector<Value> stored{};  // what the arrays of kWeights hold
    bool is_read = false;         // whether any field's rest reads it

    [[nodiscard]] int kept_rates() const { return rest.empty() ? 0 : 3; }
    [[nodiscard]] bool has_partial_sum() const { return rest.size() > 1; }
    // The number of arrays of modes: v, one that is being transformed, the kept rates, the partial
    // sum, the noise and the weights.
    [[nodiscard]] int arrays() const {
      return 2 + kept_rates() + (has_partial_sum() ? 1 : 0) + (noise.empty() ? 0 : 1) +
             static_cast<int>(stored.size());
    }
  };

  Etdrk4Plan(const Mesh& mesh, const Stage& stage, const SemiDiscreteSystem& system);

  // The workspace of a stepper with this plan, its remainders and its control of steps included.
  [[nodiscard]] Workspace workspace(const Stage& stage) const;
  // The bytes that the stepper holds outside its workspace.
  [[nodiscard]] Index other_bytes() const;
  [[nodiscard]] FieldCount derived_fields() const {
    return max(operators.fields(), operators_of_noise.fields());
  }
  // The arrays of modes of the fields with a half spectrum, or of the others.
  [[nodiscard]] FieldCount arrays_of_modes(bool of_half_spectrum) const;

  CoefficientCache cache;
  SpectralOperators operators;
  SpectralOperators operators_of_noise;
  std::vector<OfField> of_fields;
  bool compensates;
  std::optional<Mesh> half_spectrum;  // the mesh of such modes, if any field has them
};

}  // namespace quench

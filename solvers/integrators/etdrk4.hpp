// Cox and Matthews's ETDRK4 for du/dt = L u + N(u, t). With v the modes of u, E = exp(L dt/2) and
// Q = (E - 1) / L,
//
//   a = E v + Q N(v),   b = E v + Q N(a),   c = E a + Q (2 N(b) - N(v)),
//   v' = E^2 v + f1 N(v) + f2 (N(a) + N(b)) + f3 N(c).
//
// N sees and gives only the inner two thirds of each axis's modes. A step starts and ends at the
// points: modes that were kept would let a real field grow an imaginary part wherever L does.
//
// In single precision the last stage gives v' - v, which joins u at the points in a compensated
// sum.
#pragma once

#include <optional>

#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/operators/linear_split.hpp"
#include "solvers/operators/spectral_derivatives.hpp"
#include "solvers/stage/stage.hpp"

namespace quench {

// E, Q, f1, f2 and f3 for that value of L dt, accurate near 0 too.
std::vector<formula::Value> etdrk4_weights(const formula::Value& z, double dt);

class Etdrk4 {
 public:
  // Takes no memory on the device.
  struct Plan {
    struct OfField {
      bool complex;
      std::vector<LinearSplit::Term> rest;
      std::vector<formula::Value> weights{};  // as constants, or loads of the field's own arrays
      std::vector<formula::Value> stored{};   // what those arrays hold
      bool is_read = false;                   // by any field's rest

      [[nodiscard]] int arrays() const;
    };

    Plan(const Stage& stage, std::span<const formula::Value> rates, const Decomposition& split,
         Precision precision);

    // Beside the state.
    [[nodiscard]] int fields() const;

    CoefficientCache cache;
    SpectralDerivatives operators;
    std::vector<OfField> of_fields;
    bool compensates;
  };

  Etdrk4(Domain& domain, const Stage& stage, std::span<const formula::Value> rates);

  // Collective. From step `first` to step `end`.
  void advance(std::span<Field* const> u, std::span<Field* const> remainders, Index first,
               Index end);

 private:
  static constexpr int kPhases = 5;  // the transform of u, and then each stage

  struct Track {
    std::vector<Field> arrays;
    std::vector<SpectralPipeline> phases;
  };

  [[nodiscard]] SpectralPipeline prepare(int field, int phase) const;
  // Leaves the chain carrying the modes that the phase transforms: u's, or N's.
  void transform(SpectralPipeline& pipeline, int field, int phase) const;

  Domain& domain_;
  const Stage& stage_;
  Plan plan_;
  std::vector<int> axes_;
  std::vector<GridKernel> derivatives_;
  std::vector<Track> tracks_;  // by field
  std::vector<Field> others_;  // the fields' next values at the points, then the derivatives
  Field partial_sum_;
  std::vector<Field> starts_;  // of a compensated step: the fields as it began
  std::optional<GridKernel> add_change_;
};

}  // namespace quench

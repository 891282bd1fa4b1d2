// Differential operators as central differences. An argument that is costly, or has operators of
// its own, becomes a temporary of the stencil. Beyond a wall it is computed from the fields'
// ghosts, unless the wall's flux is given.
#pragma once

#include "solvers/exec/coefficient_cache.hpp"
#include "solvers/mesh/boundary_conditions.hpp"

namespace quench {

struct DifferenceScheme {
  int order = 4;  // 2, 4 or 6
  BoundaryConditions conditions;
  Expr solid_mask = 1;  // with order 2: where this is 0, the differences become one-sided
  // With order 2: a face takes the harmonic mean of its two cells' coefficients.
  bool in_series = false;
  // Formula i is the rate of field i, and takes the fluxes that the field's conditions give.
  bool of_rates = false;

  [[nodiscard]] DifferenceScheme of_other_formulas() const {
    DifferenceScheme other = *this;
    other.of_rates = false;
    return other;
  }
};

// The weights of central differences, from the nearest neighbours outwards, in units of the
// spacing. The first two lists are centred on a point, and the last two on a face.
struct DifferenceWeights {
  std::vector<double> slope;
  std::vector<double> curvature;
  std::vector<double> face_slope;
  std::vector<double> face_value;

  static const DifferenceWeights& of_order(int order);
};

// Formulas of the state's fields, with their operators replaced by differences.
struct DiscretizedFormulas {
  DiscretizedFormulas(std::span<const Value> given, const Grid& grid,
                      const DifferenceScheme& scheme, CoefficientCache& cache);

  std::vector<Expr> temporaries;  // of the stencil that evaluates them
  std::vector<Value> values;
};

}  // namespace quench

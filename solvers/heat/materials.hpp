// The material of each cell and face. What does not change is worked out once, into tables.
#pragma once

#include "solvers/exec/coefficient_cache.hpp"
#include "solvers/heat/material_index.hpp"

namespace quench::heat {

// The formulas may use the deck's fields.
struct Materials {
  Materials(const CellCoordinates& cells, const Model& model,
            const std::optional<MaterialIndex>& material_index, CoefficientCache& cache);

  formula::Expr inside;  // 1 in the part
  // These hold in the part.
  std::array<formula::Expr, kAxes> conductivity;
  formula::Expr capacity;  // 1 outside

  // Where they do not change: 1 / capacity, and the conductivity / spacing^2 of the lower face
  // and of the upper.
  std::optional<formula::Expr> inverse_capacity;
  std::array<std::optional<std::array<formula::Expr, 2>>, kAxes> conductances;

 private:
  void look_up(const CellCoordinates& cells, const MaterialIndex& material_index,
               CoefficientCache& cache);
};

// The conductivity of two half cells in series. Both orders give the same bits.
formula::Expr harmonic_mean(const formula::Expr& a, const formula::Expr& b);

}  // namespace quench::heat

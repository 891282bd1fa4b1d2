// The material properties of each cell and face. Those that do not change are cached: as arrays, or
// for a solid of a few materials, as small indices into lookup tables, which moves less memory.
#pragma once

#include "solvers/exec/coefficient_cache.hpp"
#include "solvers/heat/model.hpp"

namespace quench::heat {

// The few values that each property takes, and which of them each cell has.
struct MaterialIndex {
  struct Property {
    std::vector<double> values;
    Expr place;  // the index of the cell's value in `values`
  };

  // Outside the solid the conductivity is 0, and the capacity has its first value.
  std::array<Property, kAxes> conductivity;
  Property capacity;
  Expr inside;
};

// Collective. Gives nothing if the material is uniform, changes, or takes many values.
std::optional<MaterialIndex> find_material_index(Domain& domain, const CellCoordinates& cells,
                                                 const Model& model);

// The properties as formulas, which may use the deck's fields.
struct Materials {
  Materials(const CellCoordinates& cells, const Model& model,
            const std::optional<MaterialIndex>& index, CoefficientCache& cache);

  Expr inside = 1;                       // 1 in the solid
  std::array<Expr, kAxes> conductivity;  // valid only in the solid
  Expr capacity;                         // 1 outside the solid

  // Set only if they do not change: 1 / capacity, and conductivity / spacing^2 on the cell's lower
  // and upper face along each axis.
  std::optional<Expr> inverse_capacity;
  std::array<std::optional<std::array<Expr, 2>>, kAxes> conductances;

 private:
  void look_up(const CellCoordinates& cells, const MaterialIndex& index, CoefficientCache& cache);
};

// The conductivity of two half cells in series. It is symmetric in a and b, to the bit.
Expr harmonic_mean(const Expr& a, const Expr& b);

}  // namespace quench::heat

// A body of a few unchanging materials, whose properties can be looked up by small numbers.
#pragma once

#include <optional>

#include "solvers/heat/temperature_formulas.hpp"

namespace quench::heat {

struct MaterialIndex {
  struct Property {
    std::vector<double> values;
    formula::Expr place;  // of the cell's value among them
  };

  // Outside the part the conductivity is 0, and the capacity has its first value.
  std::array<Property, kAxes> conductivity;
  Property capacity;
  formula::Expr inside;
};

// Collective. Nothing if the material is uniform, changes, or takes many values.
std::optional<MaterialIndex> find_material_index(Domain& domain, const CellCoordinates& cells,
                                                 const Model& model);

}  // namespace quench::heat

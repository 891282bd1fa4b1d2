// A body of a few unchanging materials. Each cell stores one small number, and the properties of
// cells and faces are looked up by it, which leaves the memory bus to the temperature.
#pragma once

#include <optional>

#include "solvers/heat/cells.hpp"

namespace quench::heat {

struct Palette {
  formula::Expr number;  // of the cell's material, from 1; 0 outside the part
  bool has_outside;

  // By number.
  std::array<std::vector<double>, kAxes> conductivity;
  std::vector<double> capacity;
};

// Collective. Nothing if the material is uniform, changes, or takes many values.
std::optional<Palette> find_palette(Domain& domain, const Cells& cells, const Model& model);

}  // namespace quench::heat

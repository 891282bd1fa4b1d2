// Finds good conductors that are thinner than a cell and slanted or curved. The lines between the
// centres of the cells cross such a foil or wire, but no chain of them follows it, so the heat that
// it carries along itself would be lost.
#pragma once

#include "solvers/averaging/spatial_formula.hpp"

namespace quench::heat {

struct ThinConductors {
  double share = 0;  // of the integral of the conductivity over the box
  Point place{};     // a point in one of them
  double thickness = 0;
};

// `conductivity` is a formula of position, and 0 outside the solid. The work is bounded whatever
// the grid.
ThinConductors find_thin_conductors(const Expr& conductivity, const CellBoxes& cells);

}  // namespace quench::heat

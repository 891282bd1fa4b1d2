// What passes between a cell and a boundary. The face has a temperature of its own, at which the
// conduction through the half cell equals the inflow that the boundary condition gives.
#pragma once

#include <functional>

#include "solvers/heat/temperature_formulas.hpp"

namespace quench::heat {

// Powers are per volume of the cell, and temperatures are less the reference.
struct BoundaryFlux {
  formula::Expr inflow;
  formula::Expr sink_slope;   // how fast the inflow falls as the cell warms; never negative
  formula::Expr temperature;  // of the face
  formula::Expr
      dirichlet_weight;  // 1 if the face stays where it is as the cell warms, 0 if it follows
};

struct HalfCell {
  formula::Expr temperature;  // of the cell
  formula::Expr area;         // of the face, over the cell's volume
  formula::Expr conductance;  // to the face; of the field T, which is taken half-way to it
};

// `place` puts a formula of the deck's on the face, and replaces every field but T.
BoundaryFlux solve_boundary_flux(const Face& face, const HalfCell& half, double reference,
                                 double absolute_zero,
                                 const std::function<formula::Expr(const formula::Expr&)>& place);

}  // namespace quench::heat

// Applies a boundary condition to the cell beside it. The face has a temperature of its own, at
// which the conduction through the half cell equals the inflow that the condition gives.
//
// All kinds of condition end here as a BoundaryFlux.
#pragma once

#include <functional>

#include "solvers/heat/core/model.hpp"

namespace quench::heat {

// Powers are per volume of the cell, and temperatures are relative to the reference temperature.
struct BoundaryFlux {
  Expr inflow;
  Expr sink_slope;        // -d inflow / d(the cell's T), for the Jacobian; never negative
  Expr temperature;       // of the face
  Expr dirichlet_weight;  // 1 if the face's T stays put as the cell warms, 0 if it follows the cell
};

// The material between a cell's centre and its boundary face.
struct HalfCell {
  Expr temperature;  // at the cell's centre
  Expr area;         // of the face, over the cell's volume
  Expr conductance;  // a formula of T, which is taken half-way between the centre and the face
};

// `place` puts a deck's formula on the face, and replaces every field but T.
BoundaryFlux solve_boundary_flux(const Face& face, const HalfCell& half, const Expr& reference,
                                 double absolute_zero,
                                 const std::function<Expr(const Expr&)>& place);

}  // namespace quench::heat

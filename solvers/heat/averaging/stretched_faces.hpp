// Puts the stretches of slanted_edges.hpp into the heat balance, and takes them out of the flux.
#pragma once

#include "solvers/heat/core/model.hpp"

namespace quench::heat {

// Multiplies the apertures by the stretches, once the surfaces have been averaged. Faces beside a
// held surface stay whole, since the heat flows across such a surface. Beside any other, stretched
// faces ease that flow too, so the way to the surface takes on the resistance that they have lost.
void stretch_faces(SlantedEdges edges, const Model& given, const CellCoordinates& cells,
                   CutCells& cuts);

// The flux in a cell, from the flows over the stretched areas of its faces. `shrinking` is the mean
// of 1 / stretch over those faces. Only the flow along the edge has grown with the areas.
std::array<Expr, kAxes> flux_beside_edge(std::array<Expr, kAxes> flux,
                                         const std::array<Expr, kAxes>& shrinking,
                                         const std::array<Expr, kAxes>& normal);

}  // namespace quench::heat

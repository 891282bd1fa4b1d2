// Makes heat flow rightly along the slanted edge of a conductor. The cells whose centres lie in the
// conductor are a staircase, which is narrower than the conductor. So each face that ends on the
// staircase is stretched, in its own plane, to the true edge. In 2D, a uniform flow along a
// straight edge then balances in every cell, and carries the true power.
#pragma once

#include "solvers/heat/model.hpp"
#include "solvers/heat/part_means.hpp"

namespace quench::heat {

// The edges of the solid, and those of materials that conduct better than their neighbours at the
// time of `clock`. Gives nothing if no edge is slanted or curved.
std::optional<SlantedEdges> find_slanted_edges(const Model& model, const Solid& solid,
                                               const Clock& clock, const CellCoordinates& cells,
                                               const PartMeans& means);

// Call it once the surfaces are averaged. Faces beside a held surface stay whole, since the heat
// flows across such a surface. Beside any other, stretched faces ease that flow too, so the way to
// the surface takes on the resistance that they have lost.
void stretch_faces(SlantedEdges edges, const Model& given, const CellCoordinates& cells,
                   CutCells& cuts);

// The flux in a cell, from the flows over the stretched areas of its faces. `shrinking` is the mean
// of 1 / stretch over those faces. Only the flow along the edge has grown with the areas.
std::array<Expr, kAxes> flux_beside_edge(std::array<Expr, kAxes> flux,
                                         const std::array<Expr, kAxes>& shrinking,
                                         const std::array<Expr, kAxes>& normal);

}  // namespace quench::heat

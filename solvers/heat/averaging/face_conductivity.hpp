// How the material between two neighbouring centres conducts, where it is not that of the two
// cells. Along each line from one cell to the other, layers and contacts conduct in series; the
// lines conduct in parallel.
#pragma once

#include "solvers/heat/averaging/part_means.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::heat {

// Sets the conductivities, contacts and apertures of `cuts`, whose volume fraction must be known.
void average_faces(const Model& model, const Solid& solid, const CellCoordinates& cells,
                   const PartMeans& means, const SlantedEdges& edges, CutCells& cuts);

// The conductivity of two half cells of those relative widths, in series. It is symmetric in the
// two, to the bit.
Expr harmonic_mean(const Expr& a, const Expr& b, const Expr& width_a = 1, const Expr& width_b = 1);

// The mean conductivity over the plane through each centre that is normal to an axis, or nothing if
// the values at the centres will do.
std::optional<Expr> section_conductivity(const Model& model, const Solid& solid,
                                         const CellCoordinates& cells, const PartMeans& means,
                                         int axis);

}  // namespace quench::heat

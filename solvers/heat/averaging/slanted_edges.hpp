// Makes heat flow rightly along the slanted edge of a conductor. The cells whose centres lie in the
// conductor are a staircase, which is narrower than the conductor. So each face that ends on the
// staircase is stretched, in its own plane, to the true edge. In 2D, a uniform flow along a
// straight edge then balances in every cell, and carries the true power.
#pragma once

#include "solvers/heat/averaging/part_means.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::heat {

// The edges of the solid, and those of materials that conduct better than their neighbours at the
// time of `clock`. Gives nothing if no edge is slanted or curved.
std::optional<SlantedEdges> find_slanted_edges(const Model& model, const Solid& solid,
                                               const Clock& clock, const CellCoordinates& cells,
                                               const PartMeans& means);

// Whether the stage has any slanted or curved edge. This is far cheaper than finding them.
bool has_slanted_edges(const Model& model, const Stage& stage);

}  // namespace quench::heat

// The true area of a solid that the grid sees as a staircase.
//
// Each exposed face counts by the cosine between its normal and that of the smoothed mask; those
// cosines sum to the area of the slope. Smoothing would also round off real corners, so it applies
// only near steps of a single cell, which every staircase has and a box has not.
#pragma once

#include "solvers/fields/domain.hpp"
#include "solvers/heat/model.hpp"

namespace quench::heat {

// A field from the domain's pool, with each cell's exposed area over its volume.
Field measure_surface(Domain& domain, const CellCoordinates& cells, const Model& model);

// The further memory that measure_surface() takes while it runs, on a block of `count` points.
Index surface_work_bytes(const Grid& grid, const Index3& count);

}  // namespace quench::heat

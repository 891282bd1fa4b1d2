// The true area of a part that the grid sees as a staircase.
//
// Each exposed face counts by the cosine between its normal and that of the smoothed mask; those
// cosines sum to the area of the slope. Smoothing would also round off real corners, so it applies
// only near steps of a single cell, which every staircase has and a box has not.
#pragma once

#include "solvers/heat/temperature_formulas.hpp"

namespace quench::heat {

// Sets each cell's exposed area over its volume. `mask` is 1 in the part.
void measure_surface(Domain& domain, const CellCoordinates& cells, const formula::Expr& mask,
                     Field& area);

// The memory that it takes while it runs.
Index surface_work_bytes(const Grid& grid, const Index3& count);

}  // namespace quench::heat

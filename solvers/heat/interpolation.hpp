#pragma once

#include "solvers/heat/finite_volume.hpp"
#include "solvers/stage/interpolation.hpp"

namespace quench::heat {

// Between the centres of the part's cells, and from the outer ones to the temperatures of their
// faces. It never overshoots at a front. Away from the part, it gives the values that cells hold.
Interpolation linear_interpolation(const CellCoordinates& cells, const Model& model,
                                   const FiniteVolumeBalance& balance);

}  // namespace quench::heat

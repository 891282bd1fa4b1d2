// The random functions of a deck that need to know its grid.
#pragma once

#include "io/deck/array_parameters.hpp"

namespace quench::io {

// noise() and noise(k_max). Until the grid is known, `arrays` is null, and an unfiltered draw
// stands in for the latter.
formula::Function noise_function(ArrayParameters* arrays);

// vacuum_noise(), which has half a particle in each cell.
formula::Function vacuum_noise_function(const Expr& cell_volume);

}  // namespace quench::io

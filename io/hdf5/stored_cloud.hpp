// Checks that a wave function in a file survives its move onto a stage's grid.
#pragma once

#include <span>

#include "io/hdf5/array_file.hpp"

namespace quench::io {

// Throws an InputError if the box cuts off more of the components' norm than checks.edge allows, or
// if the grid aliases more of it than checks.sampling does. Reads nothing unless the file is wider
// or finer than the grid, and only a sample of a large file.
void require_whole_cloud(std::span<const StoredArray> components, const Stage& stage);

}  // namespace quench::io

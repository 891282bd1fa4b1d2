// Checks that the fields in a file survive their move onto a stage's grid. Each check reads no
// values unless the file is wider or finer than the grid, and only a sample of a large file.
#pragma once

#include <optional>
#include <span>

#include "io/hdf5/array_file.hpp"

namespace quench::io {

// Throws an InputError if the box cuts off more of a wave function's norm than checks.edge allows,
// or if the grid aliases more of it than checks.sampling does.
void require_whole_cloud(std::span<const StoredArray> components, const Stage& stage);

// For the fields of [equations]: the share of their variation within the box that lies in waves
// which their grid aliases. There is no finding unless the file is finer than that grid.
std::optional<Finding> aliasing_of_fields(std::span<const StoredArray> fields);

}  // namespace quench::io

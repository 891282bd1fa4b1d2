// Resamples a stored array onto a block of the grid, one axis after another.
#pragma once

#include <functional>

#include "io/resample/remapping.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench::io {

// The coordinates of the stored points. An axis along which they are the grid's own has none.
using Coordinates = std::array<std::vector<double>, kAxes>;

// The coordinates of `count` points of the grid along an axis, starting at `first`.
std::vector<double> coordinates_of(const Grid& grid, int axis, Index first, Index count);

// Reads a box of the stored array, with x fastest.
using BoxReader = std::function<AxisResampler::Values(const Block& box)>;

// Along the `periodic` axes the array repeats, and its coordinates must be evenly spaced.
AxisResampler::Values resample_block(const BoxReader& read, const Coordinates& stored,
                                     AxisSet periodic, const Grid& grid, const Block& block,
                                     Extension extension);

// The stored cells. An axis along which they are the grid's own has none.
using CellsByAxis = std::array<StoredCells, kAxes>;

// Remaps conservatively. The values that are read and returned are those of an AxisRemapper.
AxisRemapper::Values remap_block(const BoxReader& read, const CellsByAxis& stored, AxisSet periodic,
                                 const Grid& grid, const Block& block);

}  // namespace quench::io

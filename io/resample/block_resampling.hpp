// Resamples a stored array onto a block of the grid, one axis after another.
#pragma once

#include <functional>

#include "io/resample/remapping.hpp"
#include "solvers/mesh/grid.hpp"
#include "solvers/operators/series.hpp"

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

// Resamples one block of an array that a series on its own grid gives between its points.
AxisResampler::Values resample_series(const BoxReader& read, const Coordinates& stored,
                                      const Series& series, const Grid& grid, const Block& block);

// The stored cells. An axis along which they are the grid's own has none.
using CellsByAxis = std::array<StoredCells, kAxes>;

// Remaps conservatively. The values that are read and returned are those of an AxisRemapper.
AxisRemapper::Values remap_block(const BoxReader& read, const CellsByAxis& stored, AxisSet periodic,
                                 const Grid& grid, const Block& block,
                                 AxisRemapper::Takes takes = AxisRemapper::Takes::kMean);

// A value with its share of a cell, as remap_block reads it.
std::complex<double> with_share(double value, double share);

// The real values of a remapped block. A cell that meets no value takes the one that `interpolate`
// gives. So does a cell where that is NaN, since NaN may mark where an array has no meaning.
AxisResampler::Values with_gaps_filled(AxisRemapper::Values means,
                                       const std::function<AxisResampler::Values()>& interpolate);

// The grid with the stored cells in place of its own, along the axes where any of those is finer.
Grid at_stored_resolution(Grid grid, const CellsByAxis& stored);

}  // namespace quench::io

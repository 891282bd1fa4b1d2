// Reads arrays from HDF5 files, and resamples them onto a grid.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "io/file/checksum.hpp"
#include "io/resample/resampling.hpp"
#include "solvers/operators/series.hpp"
#include "solvers/stage/stage.hpp"

namespace quench::io {

// An array in a file. Any fault in it throws an InputError that begins with `origin`.
struct StoredArray {
  std::filesystem::path path;
  std::string dataset;
  std::string origin;
  Grid grid;  // the grid on which the array is wanted
  // The grid's periodic axes. The array repeats along those where its points fill one period.
  AxisSet periodic = 0;
  std::string mask{};  // an optional dataset that is 0 where the values mean nothing
  // Whether an earlier stage of this run wrote the array. Such an array repeats along every
  // periodic axis, and its box need not overlap the grid's.
  bool is_from_this_run = false;
  std::optional<Series> series{};  // if set, the array is resampled by this series of its own
};

struct ArrayForm {
  AxisSet axes = kAllAxes;
  bool complex = false;
  bool has_labels = false;  // whole numbers, which are never interpolated
};

// The form of the array, or nothing if the file has no such dataset.
std::optional<ArrayForm> find_array(const StoredArray& array);

// Checks that the dataset holds numbers, and has either the grid's shape or coordinates by which to
// resample it. The values are read later, block by block.
ArrayFile open_array_file(const StoredArray& array, Extension extension);

// The array's grid, with the file's cells along the axes where they are finer.
Grid grid_that_resolves(const StoredArray& array);

// Collective. A checksum of the array's shape, coordinates and values, however they are stored.
Checksum checksum_of(const Communicator& ranks, const StoredArray& array);

}  // namespace quench::io

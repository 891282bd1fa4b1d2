// Arrays in HDF5 files, brought onto a grid.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "io/file/checksum.hpp"
#include "io/resample/resampling.hpp"
#include "solvers/stage/stage.hpp"

namespace quench::io {

// Faults in it are InputErrors that begin with `origin`.
struct StoredArray {
  std::filesystem::path path;
  std::string dataset;
  std::string origin;
  Grid grid;  // that it is wanted on
  // Along these axes the grid is periodic. The array repeats there, if its points fill one period.
  AxisSet periodic = 0;
  std::string mask{};  // a dataset, if the file has it, that is 0 where the values mean nothing
  // An earlier stage of the run wrote it. It then repeats along all the periodic axes, and its box
  // may lie anywhere.
  bool is_from_this_run = false;
};

struct ArrayForm {
  AxisSet axes = kAllAxes;
  bool complex = false;
  bool has_labels = false;  // whole numbers, which are never interpolated
};

// Nothing if the file has no such dataset.
std::optional<ArrayForm> find_array(const StoredArray& array);

// Checks now that the dataset holds numbers of the grid's shape, or has the coordinates to resample
// them by. Its values are read later, block by block.
ArrayFile open_array_file(const StoredArray& array, Extension extension);

// Collective. A checksum of the array's shape, coordinates and values, however they are stored.
Checksum checksum_of(const Communicator& ranks, const StoredArray& array);

}  // namespace quench::io

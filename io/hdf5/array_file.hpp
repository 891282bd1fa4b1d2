#pragma once

#include <filesystem>
#include <string>

#include "io/resampling.hpp"
#include "solvers/description.hpp"

namespace quench::io {

// Faults in it are InputErrors that begin with `origin`.
struct StoredArray {
  std::filesystem::path path;
  std::string dataset;
  std::string origin;
  std::string mask{};    // a dataset, if the file has it, that is 0 where the values mean nothing
  AxisSet periodic = 0;  // along these it repeats, and its coordinates are evenly spaced
};

struct ArrayForm {
  int dimensions;
  bool complex;
};

// Nothing if the file has no such dataset.
std::optional<ArrayForm> find_array(const StoredArray& array);

// Checks now that the dataset holds numbers of the grid's shape, or has the coordinates to resample
// them by. Its values are read later, block by block.
ArrayFile open_array_file(const StoredArray& array, const Grid& grid, Quantity quantity);

}  // namespace quench::io

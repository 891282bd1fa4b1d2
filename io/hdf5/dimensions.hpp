// Which axis each dimension of a dataset lies along. netCDF-4 and xarray name dimensions through
// HDF5's dimension scales, and h5py through those or labels. Without names, x is the last.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/hdf5/handle.hpp"

namespace quench::io::hdf5 {

struct Dimension {
  hsize_t length;
  std::string name{};         // empty unless the file gives one
  std::optional<int> axis{};  // nothing for a spare dimension of length 1
  std::string coordinates{};  // the path of their dataset, if there is one
  // Whether it has coordinates under a name that tells no axis, so that only its place does.
  bool axis_is_guessed = false;
};

// In the file's order, for a grid of so many dimensions. If the dataset has more than the grid,
// some are left without an axis. Throws a runtime_error if the names contradict the grid.
std::vector<Dimension> dimensions_of(hid_t file, hid_t dataset, const std::string& name,
                                     int grid_dimensions);

}  // namespace quench::io::hdf5

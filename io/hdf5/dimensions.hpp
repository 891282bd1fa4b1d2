// Finds the axis along which each dimension of a dataset lies. netCDF-4 and xarray name dimensions
// through HDF5's dimension scales, and h5py through scales or labels. Without names, x is the last
// dimension.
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
  std::string coordinates{};  // the path of the dataset of coordinates, if there is one
  // Whether the dimension has coordinates but a name that implies no axis, so that `axis` comes
  // from its position alone.
  bool axis_is_guessed = false;
};

// The dataset's dimensions, in the file's order. If it has more than the grid, some get no axis.
// Throws a runtime_error if their names contradict the grid.
std::vector<Dimension> dimensions_of(hid_t file, hid_t dataset, const std::string& name,
                                     int grid_dimensions);

}  // namespace quench::io::hdf5

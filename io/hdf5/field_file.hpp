// Snapshots and states: one HDF5 file that all ranks write together.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>

#include "solvers/field_transfer.hpp"

namespace quench::io {

// The points that a file holds: every `stride`-th of the grid's, from the first.
struct Lattice {
  Grid grid;
  Index stride = 1;

  [[nodiscard]] Index3 points() const {
    return {ceil_div(grid.points[0], stride), ceil_div(grid.points[1], stride),
            ceil_div(grid.points[2], stride)};
  }
};

struct FileLabel {
  double time;
  Index step;
  Index stage;
  std::string_view deck;
};

// Collective. The file appears under its name only when it is whole.
void write_field_file(const Communicator& ranks, const std::filesystem::path& path,
                      const Lattice& lattice, const FileLabel& label,
                      std::span<const ArraySource> arrays);

}  // namespace quench::io

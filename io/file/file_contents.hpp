// All that goes into the file of a snapshot, a view's frame, a state or a checkpoint.
#pragma once

#include <span>

#include "io/file/file_metadata.hpp"
#include "io/file/output_grid.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench::io {

struct FileContents {
  const OutputGrid& output_grid;
  const FileMetadata& metadata;
  std::span<const ArraySource> arrays;
};

}  // namespace quench::io

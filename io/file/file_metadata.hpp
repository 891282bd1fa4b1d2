// The metadata and the contents of a snapshot, a view's frame, a state or a checkpoint.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "io/file/output_grid.hpp"
#include "io/file/version.hpp"
#include "solvers/stage/host_transfer.hpp"
#include "solvers/stage/restart_state.hpp"

namespace quench::io {

// A checkpoint keeps its numbers and arrays in this group, so that nobody mistakes them for the
// physical fields.
constexpr const char* kRestartGroup = "restart";

// The path of an array's dataset within its HDF5 file.
inline std::string dataset_for(const std::string& array, bool in_checkpoint) {
  return in_checkpoint ? std::string(kRestartGroup) + "/" + array : array;
}

struct FileMetadata {
  double time;
  Index step;
  Index stage;
  std::string deck;
  std::string view{};  // "z = 0", or "sum over z"; empty unless this is a view's frame
  // The run's summary as JSON, in a state or a checkpoint. Such a file also has a checksum header.
  std::string summary{};
  std::optional<Numbers> restart{};  // the scalars of a checkpoint's restart state
  Index format = kFileFormat;
};

// All that goes into the file of a snapshot, a view's frame, a state or a checkpoint.
struct FileContents {
  const OutputGrid& output_grid;
  const FileMetadata& metadata;
  std::span<const ArraySource> arrays;
};

}  // namespace quench::io

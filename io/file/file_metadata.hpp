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

// The axis that a file of an ensemble or of modes has before those of the grid. The file's contents
// then list an array for each layer along it, dataset by dataset. An array whose name is not that
// of a layer makes a dataset without this axis.
struct FirstAxis {
  std::string name;  // "member", "combination" or "mode"
  Index layers;
  std::vector<Index> numbers{};  // of the layers, unless they count up from 1
};

// The name of a dataset's layer, which counts from 0, and the way back from that name.
inline std::string layer_name(const std::string& dataset, Index layer) {
  return dataset + "." + std::to_string(layer + 1);
}
inline std::string dataset_of_layer(const std::string& name) {
  return name.substr(0, name.rfind('.'));
}

// Lists of numbers by name, which an ensemble's states and checkpoints keep in this group.
using Lists = std::map<std::string, std::vector<double>>;
constexpr const char* kEnsembleGroup = "ensemble";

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
  std::optional<FirstAxis> first_axis{};
  Lists lists{};
};

// All that goes into the file of a snapshot, a view's frame, a state or a checkpoint.
struct FileContents {
  const OutputGrid& output_grid;
  const FileMetadata& metadata;
  std::span<const ArraySource> arrays;
};

}  // namespace quench::io

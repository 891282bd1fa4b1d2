// What a file of fields says of itself.
#pragma once

#include <optional>
#include <string>

#include "io/file/version.hpp"
#include "solvers/stage/restart_state.hpp"

namespace quench::io {

// A checkpoint keeps its numbers and its arrays in a group, so that nobody takes them for the
// fields.
constexpr const char* kRestartGroup = "restart";

inline std::string dataset_for(const std::string& array, bool in_checkpoint) {
  return in_checkpoint ? std::string(kRestartGroup) + "/" + array : array;
}

struct FileMetadata {
  double time;
  Index step;
  Index stage;
  std::string deck;
  std::string view{};  // "z = 0", or "sum over z"; empty unless this is a view's frame
  // How far the run had come, in a state or a checkpoint. A file that has it is sealed.
  std::string summary{};
  std::optional<Numbers> restart{};  // a checkpoint's numbers
  Index format = kFileFormat;
};

}  // namespace quench::io

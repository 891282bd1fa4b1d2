// Reads an ensemble's state or checkpoint, member by member. The file must have passed find_damage.
#pragma once

#include <filesystem>

#include "io/file/file_metadata.hpp"
#include "io/file/files.hpp"

namespace quench::io {

class LayeredFile {
 public:
  explicit LayeredFile(const std::filesystem::path& path);

  struct Array {
    ArrayType type;
    Index start;        // the offset of the first layer
    Index layer_bytes;  // of one member
  };
  // The fields of a state, or the arrays in a checkpoint's restart group.
  [[nodiscard]] const std::map<std::string, Array>& arrays() const { return arrays_; }
  void read(const Array& array, Index layer, Index offset, std::span<std::byte> bytes) const {
    file_.read_at(array.start + layer * array.layer_bytes + offset, bytes);
  }

  // Reads the FileMetadata::lists whose names begin with `prefix`, and names them without it.
  [[nodiscard]] Lists lists(std::string_view prefix) const;

 private:
  File file_;
  std::map<std::string, Array> arrays_;
  std::map<std::string, Array> lists_;
};

}  // namespace quench::io

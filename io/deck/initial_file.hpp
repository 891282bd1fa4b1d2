// The HDF5 file that initial.file names, which has an array for each field.
#pragma once

#include <vector>

#include "io/deck/entry.hpp"
#include "io/hdf5/array_file.hpp"

namespace quench::io {

class InitialFile {
 public:
  InitialFile(const Entry& entry, const std::filesystem::path& path, const Stage& first)
      : file_{path, "", entry.origin(), first.grid, periodic_axes(first.boundaries)} {}

  [[nodiscard]] std::optional<ArrayForm> find(const std::string& field) const {
    return find_array(stored(field));
  }
  ArrayFile open(const std::string& field, Extension extension, const std::string& mask = "") {
    return open_array_file(opened_.emplace_back(stored(field, mask)), extension);
  }
  [[nodiscard]] const std::vector<StoredArray>& opened() const { return opened_; }

 private:
  [[nodiscard]] StoredArray stored(const std::string& field, const std::string& mask = "") const {
    StoredArray array = file_;
    array.dataset = field;
    array.mask = mask;
    return array;
  }

  StoredArray file_;
  std::vector<StoredArray> opened_;
};

}  // namespace quench::io

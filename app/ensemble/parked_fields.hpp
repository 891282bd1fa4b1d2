// Holds the fields of a rank's members while other members have the device. They lie in a file that
// has no name, so the operating system keeps them in memory if it can, and no kill leaves it
// behind.
#pragma once

#include "io/file/files.hpp"
#include "io/file/output_grid.hpp"
#include "io/hdf5/layered_file.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench::app {

class ParkedFields {
 public:
  // The file has the name `path` only for a moment.
  ParkedFields(const std::filesystem::path& path, const Grid& grid);

  // Keeps an array of each of a batch's members, which passes through `staging`.
  void store(std::span<const Index> members, const ArraySource& source, std::byte* staging);
  // Keeps a member's layer of an array in a state or a checkpoint.
  void store(Index member, const io::LayeredFile& file, const std::string& name);

  // An array of a batch's members, to restore it from. These fields must outlive it.
  [[nodiscard]] ArrayFile array(std::vector<Index> members, const std::string& name) const;
  // A member's array, as a layer of a file. Its values are NaN if it is not here.
  [[nodiscard]] ArraySource layer(std::optional<Index> member, const std::string& name,
                                  const ArrayType& type) const;

  // The type of each array that any member has.
  [[nodiscard]] const std::map<std::string, ArrayType>& types() const { return types_; }

 private:
  Index reserve(Index member, const std::string& name, const ArrayType& type);
  void read(Index start, const ArrayType& type, const Block& piece, std::byte* values) const;

  io::OutputGrid grid_;
  io::File writer_;
  io::File reader_;
  Index size_ = 0;
  std::map<std::string, ArrayType> types_;
  std::map<std::pair<Index, std::string>, Index> starts_;
};

}  // namespace quench::app

#pragma once

#include <map>

#include "io/hdf5/field_layout.hpp"

namespace quench::io {

// The XDMF file that makes snapshots a time series in ParaView. For one rank to write.
class SnapshotIndex {
 public:
  // Keeps what an earlier index says of the first `count` snapshots.
  SnapshotIndex(std::filesystem::path path, Index count);

  static std::string describe(Index number, double time, const Lattice& lattice,
                              std::span<const ArraySource> arrays);

  // The file is only ever replaced whole. So that a long series costs linear time, a large index
  // waits until it has grown by a part of its size, or for flush().
  void set(Index number, std::string description);
  void flush();

 private:
  std::filesystem::path path_;
  std::map<Index, std::string> entries_;
  Index unwritten_ = 0;
};

}  // namespace quench::io

#pragma once

#include <optional>

#include "io/files.hpp"
#include "io/hdf5/field_file.hpp"

namespace quench::io {

// The snapshot files of a run, and the XDMF index that makes them a time series in ParaView.
class SnapshotSeries {
 public:
  SnapshotSeries(Communicator ranks, std::filesystem::path directory, const Lattice& lattice);

  [[nodiscard]] bool has(double time) const { return last_time_ == time; }

  // Collective. Replaces the last snapshot if that has the same time.
  void write(const FileLabel& label, std::span<const ArraySource> arrays);

 private:
  [[nodiscard]] std::string describe(Index number, double time,
                                     std::span<const ArraySource> arrays) const;

  Communicator ranks_;
  std::filesystem::path directory_;
  Lattice lattice_;
  Index count_ = 0;
  std::optional<double> last_time_;
  std::optional<TextFile> index_;
  long last_entry_ = 0;  // positions in the index
  long end_of_entries_ = 0;
};

}  // namespace quench::io

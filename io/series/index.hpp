// The file that makes frames a time series in ParaView: XDMF for HDF5, a .pvd for VTK.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "io/file/output_grid.hpp"
#include "io/series/names.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench::io {

// For one rank to write.
class SeriesIndex {
 public:
  // Keeps what an earlier index says of the first `count` frames.
  SeriesIndex(const std::filesystem::path& directory, const SeriesName& name, Format format,
              const std::string& title, Index count);

  static std::string entry_for(const SeriesName& name, Format format, Index number, double time,
                               const OutputGrid& lattice, std::span<const ArraySource> arrays);

  // The file is only ever replaced whole. So that a long series costs linear time, a large index
  // waits until it has grown by a part of its size, or for flush(). Only those entries are held.
  void set(Index number, std::string entry);
  void flush();

 private:
  // Visits the file's entries for the first `count` frames.
  void read(Index count, const std::function<void(const std::string& entry)>& visit) const;
  void rewrite(Index count);

  std::filesystem::path path_;
  Format format_;
  std::string header_;
  std::set<std::string> shapes_;
  std::map<Index, std::string> unwritten_;
};

}  // namespace quench::io

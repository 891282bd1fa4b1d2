// Writes vortices.csv, which has a row for each vortex at each snapshot time.
#pragma once

#include "io/file/files.hpp"
#include "io/file/summary.hpp"
#include "solvers/observe/vortices/finder.hpp"

namespace quench::io {

// Only one rank may write the table.
class VortexTable {
 public:
  // Throws an InputError if there is a table that cannot be read.
  static void require_readable(const std::filesystem::path& path);

  // Keeps an earlier table's rows up to the last time in `earlier`.
  VortexTable(std::filesystem::path path, const SeriesLength& earlier);

  void append(double time, std::span<const Vortex> vortices);
  // Deletes the rows at `time` and later.
  void drop_from(double time);
  void sync() const;

 private:
  std::filesystem::path path_;
};

}  // namespace quench::io

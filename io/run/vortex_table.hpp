#pragma once

#include "io/file/files.hpp"
#include "io/file/summary.hpp"
#include "solvers/observe/vortices/finder.hpp"

namespace quench::io {

// vortices.csv, for one rank to write.
class VortexTable {
 public:
  // Throws an InputError if there is a table that cannot be read.
  static void require_readable(const std::filesystem::path& path);

  // Keeps an earlier table's rows as far as that series went.
  VortexTable(std::filesystem::path path, const SeriesLength& earlier);

  void append(double time, std::span<const Vortex> vortices);
  void drop_from(double time);
  void sync() const;

 private:
  std::filesystem::path path_;
};

}  // namespace quench::io

#pragma once

#include "io/file/files.hpp"
#include "io/file/summary.hpp"

namespace quench::io {

// diagnostics.csv, for one rank to write.
class DiagnosticsTable {
 public:
  // The text with which every such table begins.
  static std::string header_opening();

  // The last row of each stage in an earlier table, by the stage's number. Throws an InputError if
  // the table cannot be read.
  static std::map<Index, Measurement> last_rows(const std::filesystem::path& path);

  // Keeps an earlier table's rows up to the summary's last step, and any columns that they have
  // beyond these.
  DiagnosticsTable(const std::filesystem::path& path, std::vector<std::string> columns,
                   const Summary& earlier);

  // Whether the earlier table had the summary's last row.
  [[nodiscard]] bool is_continuous() const { return is_continuous_; }

  void append(const Measurement& measurement);
  void sync() { file_.sync(); }

 private:
  File start(const std::filesystem::path& path, const Summary& earlier);

  std::vector<std::string> columns_;
  bool is_continuous_;
  File file_;
};

}  // namespace quench::io

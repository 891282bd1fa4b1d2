// Writes diagnostics.csv, and carries an earlier job's rows over into a resumed run.
#pragma once

#include "io/file/files.hpp"
#include "io/file/summary.hpp"

namespace quench::io {

// Only one rank may write the table.
class DiagnosticsTable {
 public:
  // The text with which every such table begins.
  static std::string header_opening();

  // The last row of each stage in an earlier table, by the stage's number. Throws an InputError if
  // the table cannot be read.
  static std::map<Index, Measurement> last_rows(const std::filesystem::path& path);

  // Keeps an earlier table's rows up to the last step in `earlier`, and any of its columns that
  // `columns` lacks.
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

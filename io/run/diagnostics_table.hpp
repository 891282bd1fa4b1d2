// Writes diagnostics.csv, and carries an earlier job's rows over into a resumed run.
#pragma once

#include "io/file/files.hpp"
#include "io/file/summary.hpp"
#include "io/run/table_reader.hpp"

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
  // Keeps an earlier table's first so many rows, since the steps of an ensemble's need not rise.
  DiagnosticsTable(const std::filesystem::path& path, std::vector<std::string> columns,
                   Index earlier_rows);

  // Whether the earlier table had the summary's last row.
  [[nodiscard]] bool is_continuous() const { return is_continuous_; }

  void append(const Measurement& measurement);
  // Adds rows of one stage. Each is its step, its time and a value for each column, where NaN
  // leaves the cell empty.
  void append(Index stage, std::span<const double> rows);
  void sync() { file_.sync(); }

 private:
  using Filter = std::function<bool(const TableReader::Line&)>;
  // Rewrites the table with the rows that `keeps`. With no filter, the old table is not read.
  File start(const std::filesystem::path& path, const Filter& keeps);
  Filter up_to_last_row(const Summary& earlier);
  Filter first_rows(Index count);

  std::vector<std::string> columns_;
  std::size_t own_columns_ = columns_.size();  // the rest are an earlier job's
  bool is_continuous_;
  File file_;
};

}  // namespace quench::io

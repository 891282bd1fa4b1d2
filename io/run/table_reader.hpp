// Reads back one of a run's CSV tables, which an editor may have saved or a crash may have cut
// short.
#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace quench::io {

// A line that cannot be read throws an InputError with its number. Skipping it would make a resumed
// job rewrite the table without that row.
class TableReader {
 public:
  // The header must begin with `leading`, the columns that hold a number in every row. A file that
  // is missing or empty has no rows.
  TableReader(std::filesystem::path path, std::span<const char* const> leading);

  [[nodiscard]] const std::vector<std::string>& header() const { return header_; }

  struct Line {
    std::vector<std::string> cells;  // as many as the header has
    std::vector<double> leading;
  };
  // Returns the next row, or nothing at the end of the table.
  std::optional<Line> next();

 private:
  std::optional<std::vector<std::string>> next_cells();
  [[noreturn]] void refuse(const std::string& cause) const;

  std::filesystem::path path_;
  std::ifstream file_;
  std::size_t line_number_ = 0;
  std::size_t leading_;
  std::vector<std::string> header_;
};

// The cell's value, or nothing unless the whole cell is a number.
std::optional<double> number_in_cell(const std::string& cell);

}  // namespace quench::io

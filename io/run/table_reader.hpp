// Reads back a CSV table of a run's, which an editor may have saved and a crash may have cut short.
#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace quench::io {

// What it cannot read throws an InputError with the line, because a job would otherwise replace
// the table by one without those rows.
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
  // Nothing at the end of the table.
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

// Nothing unless all of the cell is a number.
std::optional<double> number_in_cell(const std::string& cell);

}  // namespace quench::io

#include "io/run/table_reader.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <system_error>

#include "kernels/base/text.hpp"
#include "solvers/base/errors.hpp"

namespace quench::io {

std::optional<double> number_in_cell(const std::string& cell) {
  double number = 0;
  const char* const end = cell.data() + cell.size();
  const auto [last, error] = std::from_chars(cell.data(), end, number);
  return error == std::errc() && last == end ? std::optional(number) : std::nullopt;
}

TableReader::TableReader(std::filesystem::path path, std::span<const char* const> leading)
    : path_(std::move(path)), leading_(leading.size()) {
  if (!exists(path_)) return;
  file_.open(path_, std::ios::binary);
  if (!file_.is_open())
    throw std::system_error(errno, std::generic_category(), "cannot read " + path_.string());
  header_ = next_cells().value_or(header_);
  const bool is_ours =
      header_.size() >= leading_ && std::ranges::equal(leading, std::span(header_).first(leading_));
  if (!is_ours && !header_.empty())
    refuse(fmt::format("expected a header that begins '{}'", fmt::join(leading, ",")));
}

void TableReader::refuse(const std::string& cause) const {
  throw InputError(fmt::format(
      "{}:{}: {}. Save the table with commas, decimal points and no quotes, or move it away to go "
      "on without its rows",
      path_.string(), line_number_, cause));
}

// Skips empty rows, and the zero bytes that a power cut can leave at the end of a file.
std::optional<std::vector<std::string>> TableReader::next_cells() {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  for (std::string line; std::getline(file_, line);) {
    if (++line_number_ == 1 && line.starts_with(kByteOrderMark))
      line.erase(0, kByteOrderMark.size());
    std::erase_if(line, [](char c) { return c == '\r' || c == ' '; });
    const bool is_crash_residue = line_number_ > 1 && line.find('\0') != std::string::npos;
    if (line.find_first_not_of(',') == std::string::npos || is_crash_residue) continue;
    return formula::split(line, ',');
  }
  if (file_.bad())
    throw std::system_error(errno, std::generic_category(), "cannot read " + path_.string());
  return std::nullopt;
}

std::optional<TableReader::Line> TableReader::next() {
  std::optional<std::vector<std::string>> cells = next_cells();
  if (!cells) return std::nullopt;
  Line line{*std::move(cells), {}};
  for (std::size_t i = 0; i < leading_ && line.cells.size() == header_.size(); ++i) {
    if (const std::optional<double> number = number_in_cell(line.cells[i]))
      line.leading.push_back(*number);
  }
  if (line.leading.size() == leading_) return line;
  if (file_.eof()) return std::nullopt;  // a last line that a kill cut short
  refuse(fmt::format("expected {} cells of numbers", header_.size()));
}

}  // namespace quench::io

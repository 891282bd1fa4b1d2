#include "io/file/csv_table.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <functional>
#include <optional>
#include <ranges>
#include <span>
#include <tuple>

#include "io/file/csv_records.hpp"
#include "kernels/base/text.hpp"

namespace quench::io {
namespace {

using Cells = std::vector<std::string>;
using ColumnPair = std::array<std::size_t, 2>;

constexpr std::uintmax_t kMostCsvBytes = 1 << 28;
constexpr std::size_t kMostCsvRows = 4'000'000;
constexpr std::size_t kMostTitleRows = 1000;

[[noreturn]] void fail_on_line(Index line, const std::string& cause) {
  throw std::runtime_error(fmt::format("line {}: {}", line, cause));
}

// A cell for a message, cut between two characters if it is long.
std::string shown_cell(const std::string& cell) { return fmt::format("'{:.40}'", cell); }

const std::string& cell_at(const Cells& cells, std::size_t column) {
  static const std::string empty;
  return column < cells.size() ? cells[column] : empty;
}

bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }

// The number in a cell, with either decimal mark.
std::optional<double> number_in_cell(std::string cell) {
  constexpr std::string_view kMinusSign = "\u2212";
  if (cell.starts_with(kMinusSign)) cell.replace(0, kMinusSign.size(), "-");
  if (cell.starts_with('+') && !cell.starts_with("+-")) cell.erase(0, 1);
  if (cell.ends_with(',')) return std::nullopt;
  std::ranges::replace(cell, ',', '.');
  double number = 0;
  const char* const end = cell.data() + cell.size();
  const auto [stop, error] = std::from_chars(cell.data(), end, number);
  return stop == end && error == std::errc() ? std::optional(number) : std::nullopt;
}

// Whether a cell was meant as a number. A row with such a cell is never passed over as a title.
bool resembles_number(const std::string& cell) {
  const std::size_t first = cell.find_first_not_of("+-.,");
  const bool is_rate = cell.starts_with("1/");  // a unit
  return (first != std::string::npos && is_decimal_digit(cell[first]) && !is_rate) ||
         number_in_cell(cell);
}

// A spreadsheet's errors, such as #N/A, are no comments.
bool is_csv_comment(const CsvRecord& record) {
  const std::string_view text = record.text;
  return text.starts_with('#') && (text.size() < 3 || std::isupper(text[1] & 0x7f) == 0 ||
                                   std::islower(text[2] & 0x7f) != 0);
}

// How well a separator suits the last records, where titles cannot mislead.
struct SeparatorFit {
  int rows_with_numbers = 0;
  bool leaves_numbers_whole = true;

  bool operator<(const SeparatorFit& other) const {
    return std::tie(rows_with_numbers, leaves_numbers_whole) <
           std::tie(other.rows_with_numbers, other.leaves_numbers_whole);
  }
};

SeparatorFit fit_of(std::span<const CsvRecord> records, char separator) {
  constexpr int kJudgedRecords = 5;
  const auto is_number = [](const std::string& cell) { return number_in_cell(cell).has_value(); };
  // Spaces never win a tie, because they also stand before units and between thousands.
  SeparatorFit fit{0, separator != ' '};
  for (const CsvRecord& record : records | std::views::reverse |
                                     std::views::filter(std::not_fn(is_csv_comment)) |
                                     std::views::take(kJudgedRecords)) {
    const Cells cells = cells_in(record, separator);
    const auto numbers = std::ranges::count_if(cells, is_number);
    if (cells.size() >= 2 && numbers > 0) ++fit.rows_with_numbers;
    fit.leaves_numbers_whole &= numbers == std::ranges::count_if(cells, resembles_number);
  }
  return fit;
}

// Of separators that fit equally well the first wins, because a comma may also be a decimal mark.
char separator_of(std::span<const CsvRecord> records) {
  constexpr std::array kCandidates{'\t', ';', ',', ' '};
  const char best = std::ranges::max(kCandidates, std::less(),
                                     [&](char separator) { return fit_of(records, separator); });
  if (fit_of(records, best).rows_with_numbers > 0) return best;
  throw std::runtime_error(
      "the file does not end with two columns of numbers, separated by commas, semicolons, tabs or "
      "spaces");
}

// The column of that name. Letter case matters only between columns that differ in nothing else.
std::optional<std::size_t> column_named(const Cells& header, const std::string& name, Index line) {
  const bool is_exact = std::ranges::count(header, name) > 0;
  const auto matches = [&](const std::string& cell) {
    return is_exact ? cell == name : formula::lower_case(cell) == formula::lower_case(name);
  };
  const auto found = std::ranges::find_if(header, matches);
  if (found == header.end()) return std::nullopt;
  if (std::ranges::count_if(header, matches) > 1)
    fail_on_line(line, fmt::format("several columns are called '{}'", name));
  return found - header.begin();
}

// Where a table's numbers are.
struct CsvLayout {
  ColumnPair columns;
  std::size_t first_row;   // among the records
  std::size_t widest_row;  // the record whose cells no row may outnumber
};

// Finds the layout from the first records.
class CsvHead {
 public:
  CsvHead(std::span<const CsvRecord> records, char separator)
      : records_(records.first(std::min(records.size(), kMostTitleRows))), separator_(separator) {
    for (CsvRecord record : records_) {
      if (is_csv_comment(record)) record.text.remove_prefix(1);  // NumPy's header is a comment
      rows_.push_back(cells_in(record, separator));
    }
  }

  [[nodiscard]] CsvLayout with_names(const std::vector<std::string>& names) const {
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      const auto x = column_named(rows_[row], names[0], records_[row].line);
      const auto y = column_named(rows_[row], names[1], records_[row].line);
      if (!x || !y) continue;
      std::size_t first = row + 1;
      while (first < rows_.size() && numbers_in(first, {*x, *y}) == 0) ++first;
      if (first == rows_.size()) fail_on_line(records_[row].line, "no numbers follow this header");
      if (separator_ == ' ' && rows_[first].size() != rows_[row].size())
        fail_on_line(records_[row].line, "spaces cut this header into other columns than the rows");
      return {{*x, *y}, first, row};
    }
    refuse_names(names);
  }

  [[nodiscard]] CsvLayout with_first_columns() const {
    std::size_t margin = std::string::npos;  // the columns that are empty throughout
    for (const Cells& cells : rows_) {
      const auto first = std::ranges::find_if_not(cells, &std::string::empty);
      if (cells.end() - first >= 2) margin = std::min<std::size_t>(margin, first - cells.begin());
    }
    const ColumnPair columns{margin, margin + 1};
    std::size_t first = 0;
    while (first < rows_.size() && numbers_in(first, columns) < 2) ++first;
    if (first == rows_.size()) {
      throw std::runtime_error(
          "the first two columns do not both hold numbers; choose two with columns = [...]");
    }
    while (first > 0 && numbers_in(first - 1, columns) > 0) --first;
    const std::optional<std::size_t> header = header_above(first);
    if (header && rows_[*header][margin].empty()) {
      fail_on_line(records_[*header].line,
                   "the first column has no name, so it may only count the rows; name it, or "
                   "choose two columns with columns = [...]");
    }
    return {columns, first, header.value_or(first)};
  }

 private:
  [[nodiscard]] std::ptrdiff_t numbers_in(std::size_t row, const ColumnPair& columns) const {
    if (is_csv_comment(records_[row])) return 0;
    return std::ranges::count_if(
        columns, [&](std::size_t column) { return resembles_number(cell_at(rows_[row], column)); });
  }

  // Of the two rows above the numbers, which may be names and units, the first that is widest.
  [[nodiscard]] std::optional<std::size_t> header_above(std::size_t first) const {
    if (first == 0) return std::nullopt;
    const bool is_higher = first > 1 && rows_[first - 2].size() >= rows_[first - 1].size();
    const std::size_t row = first - (is_higher ? 2 : 1);
    const auto filled = std::ranges::count_if(rows_[row], std::not_fn(&std::string::empty));
    return filled >= 2 ? std::optional(row) : std::nullopt;
  }

  [[noreturn]] void refuse_names(const std::vector<std::string>& names) const {
    const auto first = std::ranges::find_if(rows_, [](const Cells& cells) {
      return std::ranges::count_if(cells, resembles_number) >= 2;
    });
    const std::optional<std::size_t> header =
        header_above(first == rows_.end() ? 1 : first - rows_.begin());
    if (!header) {
      throw std::runtime_error(fmt::format(
          "no header names the columns '{}' and '{}'; leave out columns to take the first two",
          names[0], names[1]));
    }
    const Cells& known = rows_[*header];
    const Index line = records_[*header].line;
    constexpr int kMostShown = 20;
    Cells shown;
    for (const std::string& cell : known | std::views::take(kMostShown))
      shown.push_back(shown_cell(cell));
    fail_on_line(line,
                 fmt::format("there is no column '{}', only {}{}",
                             names[column_named(known, names[0], line) ? 1 : 0],
                             fmt::join(shown, ", "), known.size() > kMostShown ? ", ..." : ""));
  }

  std::span<const CsvRecord> records_;
  char separator_;
  std::vector<Cells> rows_;
};

// Watches that a file has one decimal mark, and that this does not separate thousands instead.
class DecimalMark {
 public:
  // The usual mark beside this separator needs no proof.
  explicit DecimalMark(char separator) : usual_(separator == ';' ? ',' : '.') {}

  void note(const std::string& number, Index line) {
    const std::size_t place = number.find_first_of(".,");
    if (place == std::string::npos) return;
    if (mark_ == '\0') {
      mark_ = number[place];
      example_ = number;
      line_ = line;
    }
    if (number[place] != mark_) {
      fail_on_line(line, fmt::format("'{}' has another decimal mark than '{}' on line {}; leave "
                                     "out any separators of thousands",
                                     number, example_, line_));
    }
    const std::size_t first = number.find_first_of("0123456789");
    const bool may_be_thousands = first < place && place - first <= 3 && number[first] != '0' &&
                                  number.size() - place == 4 &&
                                  std::ranges::all_of(number.substr(place + 1), is_decimal_digit);
    is_proven_ |= !may_be_thousands;
  }

  void require_certainty() const {
    if (mark_ == '\0' || mark_ == usual_ || is_proven_) return;
    fail_on_line(line_, fmt::format("the '{}' in '{}' may separate thousands or decimals; remove "
                                    "it, or write '{}0' for decimals",
                                    mark_, example_, example_));
  }

 private:
  char usual_;
  char mark_ = '\0';
  bool is_proven_ = false;
  std::string example_;  // the first number with a mark
  Index line_ = 0;
};

double finite_number_in(const Cells& cells, std::size_t column, Index line, DecimalMark& mark) {
  const std::string& cell = cell_at(cells, column);
  if (cell.empty()) fail_on_line(line, fmt::format("column {} is empty", column + 1));
  const std::optional<double> number = number_in_cell(cell);
  if (!number || !std::isfinite(*number)) {
    fail_on_line(line, fmt::format("{} in column {} is not a plain, finite number",
                                   shown_cell(cell), column + 1));
  }
  mark.note(cell, line);
  return *number;
}

std::vector<std::array<double, 2>> rows_of_numbers(std::span<const CsvRecord> records,
                                                   char separator, const CsvLayout& layout) {
  const CsvRecord& widest = records[layout.widest_row];
  const std::size_t width = cells_in(widest, separator).size();
  const auto [x_column, y_column] = layout.columns;
  DecimalMark mark(separator);
  std::vector<std::array<double, 2>> rows;
  rows.reserve(records.size());
  for (const CsvRecord& record : records.subspan(layout.first_row)) {
    if (is_csv_comment(record)) continue;
    const Cells cells = cells_in(record, separator);
    if (cell_at(cells, x_column).empty() && cell_at(cells, y_column).empty()) continue;
    if (cells.size() > width) {
      fail_on_line(
          record.line,
          fmt::format("there are {} cells, but line {} has {}{}", cells.size(), widest.line, width,
                      separator == ',' ? "; does a number hold a comma?" : ""));
    }
    const double x = finite_number_in(cells, x_column, record.line, mark);
    if (!rows.empty() && x <= rows.back()[0]) {
      fail_on_line(
          record.line,
          fmt::format("column {} must rise, but {} follows {}{}", x_column + 1, x, rows.back()[0],
                      x == rows.back()[0] ? "; for jumps, use interpolation = \"step\"" : ""));
    }
    rows.push_back({x, finite_number_in(cells, y_column, record.line, mark)});
  }
  mark.require_certainty();
  return rows;
}

}  // namespace

std::vector<std::array<double, 2>> read_csv_table(const std::filesystem::path& path,
                                                  const std::vector<std::string>& names) {
  if (file_size(path) > kMostCsvBytes)
    throw std::runtime_error(fmt::format("a table may take at most {} MiB", kMostCsvBytes >> 20));
  const std::string text = read_as_utf8(path);
  const std::vector<CsvRecord> records = records_in(text, kMostCsvRows + kMostTitleRows);
  if (records.empty()) throw std::runtime_error("the file is empty");
  const char separator = separator_of(records);
  const CsvHead head(records, separator);
  const CsvLayout layout = names.empty() ? head.with_first_columns() : head.with_names(names);
  if (records.size() - layout.first_row > kMostCsvRows)
    throw std::runtime_error(fmt::format("a table may have at most {} rows", kMostCsvRows));
  return rows_of_numbers(records, separator, layout);
}

}  // namespace quench::io

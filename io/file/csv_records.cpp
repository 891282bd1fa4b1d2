#include "io/file/csv_records.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/tokenizer.hpp>
#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <memory>
#include <optional>
#include <system_error>

#include "io/file/files.hpp"

namespace quench::io {
namespace {

constexpr std::string_view kCsvSeparators = ",;\t ";

// The text as UTF-8, or nothing if it is not valid in that encoding.
std::optional<std::string> converted_to_utf8(std::string& bytes, const char* encoding) {
  constexpr std::size_t kBytesAtOnce = 1 << 16;
  iconv_t opened = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(opened) == -1)
    throw std::system_error(errno, std::generic_category(),
                            fmt::format("cannot read {}", encoding));
  const std::unique_ptr<void, decltype(&iconv_close)> converter(opened, iconv_close);
  std::string text;
  std::string buffer(kBytesAtOnce, '\0');
  char* input = bytes.data();
  for (std::size_t left = bytes.size(); left > 0;) {
    char* output = buffer.data();
    std::size_t room = buffer.size();
    const std::size_t result = iconv(converter.get(), &input, &left, &output, &room);
    if (result == static_cast<std::size_t>(-1) && errno != E2BIG) return std::nullopt;
    text.append(buffer.data(), output);
  }
  return text;
}

// Where the cell that a quote opens is closed. Two quotes in a row stand for one within the cell.
std::size_t closing_quote(std::string_view text, std::size_t opening, Index line) {
  std::size_t quote = text.find('"', opening + 1);
  while (quote != std::string_view::npos && text.substr(quote).starts_with("\"\""))
    quote = text.find('"', quote + 2);
  if (quote == std::string_view::npos)
    throw std::runtime_error(fmt::format("line {}: a quote is never closed", line));
  return quote;
}

// Where the record that begins at `begin` ends. A quote opens a cell only at the cell's start, so
// that a title such as 5" pipe swallows nothing.
std::size_t end_of_record(std::string_view text, std::size_t begin, Index line) {
  for (std::size_t i = begin; i < text.size(); ++i) {
    if (text[i] == '\n' || text[i] == '\r') return i;
    if (text[i] != '"') continue;
    if (i > begin && kCsvSeparators.find(text[i - 1]) == std::string_view::npos) continue;
    i = closing_quote(text, i, line);
  }
  return text.size();
}

void trim_cell(std::string& cell) {
  constexpr std::string_view kNoBreakSpace = "\u00a0";
  constexpr std::string_view kSpaces = " \t\r\n";
  boost::algorithm::replace_all(cell, kNoBreakSpace, " ");
  cell.erase(cell.find_last_not_of(kSpaces) + 1);
  cell.erase(0, cell.find_first_not_of(kSpaces));
}

}  // namespace

std::string read_as_utf8(const std::filesystem::path& path) {
  constexpr std::string_view kByteOrderMark = "\ufeff";
  std::string bytes = read_text_file(path);
  const bool is_wide = bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff");
  std::optional<std::string> text = converted_to_utf8(bytes, is_wide ? "UTF-16" : "UTF-8");
  if (!text && !is_wide) text = converted_to_utf8(bytes, "WINDOWS-1252");
  if (!text || text->find('\0') != std::string::npos)
    throw std::runtime_error("this is not text in a known encoding; save it as CSV, in UTF-8");
  if (text->starts_with(kByteOrderMark)) text->erase(0, kByteOrderMark.size());
  return *std::move(text);
}

std::vector<CsvRecord> records_in(std::string_view text, std::size_t most) {
  constexpr std::string_view kNoContent = ",;\t \"\x1a";  // DOS ends a file with the last of these
  std::vector<CsvRecord> records;
  Index line = 1;
  for (std::size_t begin = 0; begin < text.size() && records.size() < most;) {
    const std::size_t end = end_of_record(text, begin, line);
    const std::string_view record = text.substr(begin, end - begin);
    if (record.find_first_not_of(kNoContent) != std::string_view::npos)
      records.push_back({record, line});
    line += 1 + std::ranges::count(record, '\n');
    begin = end + (text.substr(end).starts_with("\r\n") ? 2 : 1);
  }
  return records;
}

std::vector<std::string> cells_in(const CsvRecord& record, char separator) {
  using Rules = boost::escaped_list_separator<char>;
  const Rules rules("", separator == ' ' ? " \t" : std::string(1, separator), "\"");
  const boost::tokenizer<Rules, std::string_view::const_iterator> tokens(record.text, rules);
  std::vector<std::string> cells;
  for (const std::string& token : tokens) trim_cell(cells.emplace_back(token));
  if (separator == ' ') std::erase(cells, "");
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

}  // namespace quench::io

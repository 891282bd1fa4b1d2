// Cuts a CSV file into records and cells. A fault in the file throws a runtime_error.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/base/block.hpp"

namespace quench::io {

// A line of the file, or several if a quoted cell holds line breaks.
struct CsvRecord {
  std::string_view text;
  Index line;
};

// The file as UTF-8. It may also be UTF-16 with a byte order mark, or Windows-1252.
std::string read_as_utf8(const std::filesystem::path& path);

// The first `most` records that hold more than separators. They point into `text`.
std::vector<CsvRecord> records_in(std::string_view text, std::size_t most);

// A record's cells, without quotes, outer spaces or empty cells at the end. A space as the
// separator stands for any run of spaces and tabs.
std::vector<std::string> cells_in(const CsvRecord& record, char separator);

}  // namespace quench::io

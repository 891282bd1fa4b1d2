#include "io/deck/table_parameters.hpp"

#include <fmt/format.h>

#include <cmath>

#include "io/deck/parameter_files.hpp"
#include "io/file/csv_table.hpp"

namespace quench::io {
namespace {

std::vector<std::string> column_names_of(const Entry& parameter) {
  const std::optional<Entry> columns = parameter.find("columns");
  if (!columns) return {};
  std::vector<std::string> names;
  for (const Entry& name : columns->items()) names.push_back(name.text());
  if (names.size() != 2)
    columns->fail(R"(expected the names of two columns, such as ["t", "power"])");
  return names;
}

}  // namespace

formula::Table make_table(const Entry& parameter, std::span<const std::array<double, 2>> rows,
                          formula::TableStyle style) {
  constexpr double kRounding = 1e-12;
  const double first = rows.front()[0];
  const double last = rows.back()[0];
  if (style.period > 0 &&
      last - first > style.period + kRounding * (std::fabs(first) + std::fabs(last))) {
    parameter.require("repeat").fail(
        fmt::format("the rows run from {} to {}, which is longer than the period, {}", first, last,
                    style.period));
  }
  return formula::Table(rows, style);
}

formula::Table TableFiles::read(const Entry& parameter, formula::TableStyle style) {
  const std::vector<std::string> names = column_names_of(parameter);
  Columns& columns = known_[{parameter.require("file").text(), names}];
  if (columns.rows.empty()) {
    columns.rows = from_file(parameter, folder_,
                             [&](const auto& path) { return read_csv_table(path, names); });
    // A last row of zeros would add nothing to the sum, so the length counts too.
    columns.checksum = checksum_of(std::as_bytes(std::span(columns.rows)), 0) + columns.rows.size();
  }
  checksums_[parameter.key()] = columns.checksum;
  auto table = columns.tables.find(style);
  if (table == columns.tables.end()) {
    table = columns.tables.emplace(style, make_table(parameter, columns.rows, style)).first;
    bytes_ += table->second.bytes();
  }
  return table->second;
}

}  // namespace quench::io

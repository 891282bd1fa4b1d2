#include "io/run/diagnostics_table.hpp"

#include <fmt/compile.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace quench::io {
namespace {

// The key by which rows are ordered.
std::pair<double, double> stage_and_step(const TableReader::Line& row) {
  return {row.leading[0], row.leading[1]};
}

}  // namespace

std::string DiagnosticsTable::header_opening() {
  return fmt::to_string(fmt::join(kLeadingColumns, ","));
}

std::map<Index, Measurement> DiagnosticsTable::last_rows(const std::filesystem::path& path) {
  TableReader table(path, kLeadingColumns);
  std::map<double, TableReader::Line> lines;
  while (std::optional<TableReader::Line> row = table.next()) {
    const auto [last, is_first] = lines.try_emplace(row->leading[0], *row);
    if (stage_and_step(*row) > stage_and_step(last->second)) last->second = *std::move(row);
  }
  std::map<Index, Measurement> rows;
  for (const auto& [stage, line] : lines) {
    Measurement& row = rows[std::llround(stage)] = {std::llround(stage),
                                                    std::llround(line.leading[1]), line.leading[2]};
    for (std::size_t i = kLeadingColumns.size(); i < line.cells.size(); ++i) {
      if (const std::optional<double> value = number_in_cell(line.cells[i]))
        row.values[table.header()[i]] = *value;
    }
  }
  return rows;
}

DiagnosticsTable::DiagnosticsTable(const std::filesystem::path& path,
                                   std::vector<std::string> columns, const Summary& earlier)
    : columns_(std::move(columns)),
      is_continuous_(earlier.stages.empty()),
      file_(start(path, is_continuous_ ? Filter() : up_to_last_row(earlier))) {}

DiagnosticsTable::DiagnosticsTable(const std::filesystem::path& path,
                                   std::vector<std::string> columns, Index earlier_rows)
    : columns_(std::move(columns)),
      is_continuous_(earlier_rows == 0),
      file_(start(path, is_continuous_ ? Filter() : first_rows(earlier_rows))) {}

DiagnosticsTable::Filter DiagnosticsTable::up_to_last_row(const Summary& earlier) {
  const Measurement& last = earlier.stages.back().last;
  const std::pair end(static_cast<double>(last.stage), static_cast<double>(last.step));
  return [this, end](const TableReader::Line& row) {
    is_continuous_ |= stage_and_step(row) == end;
    return stage_and_step(row) <= end;
  };
}

DiagnosticsTable::Filter DiagnosticsTable::first_rows(Index count) {
  return [this, count](const TableReader::Line& /*row*/) mutable {
    is_continuous_ = --count <= 0;
    return count >= 0;
  };
}

File DiagnosticsTable::start(const std::filesystem::path& path, const Filter& keeps) {
  TableReader table(keeps ? path : "", kLeadingColumns);
  const std::vector<std::string>& header = table.header();
  std::vector<std::size_t> places;  // where each earlier column lies among the new ones
  for (std::size_t i = kLeadingColumns.size(); i < header.size(); ++i) {
    places.push_back(std::ranges::find(columns_, header[i]) - columns_.begin());
    if (places.back() == columns_.size()) columns_.push_back(header[i]);
  }

  AtomicFile kept(path);
  kept.add(fmt::format("{},{}\n", header_opening(), fmt::join(columns_, ",")));
  while (const std::optional<TableReader::Line> row = table.next()) {
    if (!keeps(*row)) continue;
    const std::vector<std::string>& cells = row->cells;
    std::vector<std::string_view> moved(columns_.size());
    for (std::size_t i = 0; i < places.size(); ++i)
      moved[places[i]] = cells[kLeadingColumns.size() + i];
    kept.add(fmt::format("{},{},{},{}\n", cells[0], cells[1], cells[2], fmt::join(moved, ",")));
  }
  kept.publish();
  return {path, File::Mode::kAppend};
}

void DiagnosticsTable::append(const Measurement& measurement) {
  std::string line = fmt::format("{},{},{}", measurement.stage, measurement.step, measurement.time);
  for (const std::string& column : columns_) {
    const auto value = measurement.values.find(column);
    line += value == measurement.values.end() ? "," : fmt::format(",{}", value->second);
  }
  file_.append(line + "\n");
}

void DiagnosticsTable::append(Index stage, std::span<const double> rows) {
  std::string text;
  const auto end = std::back_inserter(text);
  for (; !rows.empty(); rows = rows.subspan(2 + own_columns_)) {
    fmt::format_to(end, "{},{},{}", stage, static_cast<Index>(rows[0]), rows[1]);
    for (const double value : rows.subspan(2, own_columns_)) {
      text += ',';
      if (!std::isnan(value)) fmt::format_to(end, FMT_COMPILE("{}"), value);
    }
    text.append(columns_.size() - own_columns_, ',').push_back('\n');
  }
  file_.append(text);
}

}  // namespace quench::io

#include "io/diagnostics_table.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <sstream>

namespace quench::io {
namespace {

constexpr std::size_t kLeadingColumns = 3;  // stage, step and t

// Nothing at the end, or for a line that was cut short.
std::vector<std::string> read_cells(std::istream& table) {
  std::string line;
  if (!std::getline(table, line) || table.eof()) return {};
  std::erase(line, '\r');
  std::vector<std::string> cells;
  std::istringstream stream(line + ",");
  for (std::string cell; std::getline(stream, cell, ',');) cells.push_back(cell);
  return cells;
}

}  // namespace

DiagnosticsTable::DiagnosticsTable(const std::filesystem::path& path,
                                   std::vector<std::string> columns, const Summary& earlier)
    : columns_(std::move(columns)),
      is_continuous_(earlier.stages.empty()),
      file_(start(path, earlier)) {}

File DiagnosticsTable::start(const std::filesystem::path& path, const Summary& earlier) {
  std::ifstream table;
  if (!earlier.stages.empty()) table.open(path);
  const std::vector<std::string> header = read_cells(table);
  std::vector<std::size_t> places;  // of the earlier columns among the new ones
  for (std::size_t i = kLeadingColumns; i < header.size(); ++i) {
    places.push_back(std::ranges::find(columns_, header[i]) - columns_.begin());
    if (places.back() == columns_.size()) columns_.push_back(header[i]);
  }

  WholeFile kept(path);
  kept.add(fmt::format("stage,step,t,{}\n", fmt::join(columns_, ",")));
  while (!places.empty() && table.good()) {
    const std::vector<std::string> cells = read_cells(table);
    if (cells.size() != header.size()) continue;
    const std::pair<Index, Index> place(std::strtoll(cells[0].c_str(), nullptr, 10),
                                        std::strtoll(cells[1].c_str(), nullptr, 10));
    const Measurement& last = earlier.stages.back().last;
    if (place.first < 1 || place > std::pair(last.stage, last.step)) continue;
    is_continuous_ |= place == std::pair(last.stage, last.step);
    std::vector<std::string_view> moved(columns_.size());
    for (std::size_t i = 0; i < places.size(); ++i) moved[places[i]] = cells[kLeadingColumns + i];
    kept.add(fmt::format("{},{},{},{}\n", cells[0], cells[1], cells[2], fmt::join(moved, ",")));
  }
  if (table.bad())
    throw std::system_error(errno, std::generic_category(), "cannot read " + path.string());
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

}  // namespace quench::io

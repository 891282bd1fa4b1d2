#include "io/run/vortex_table.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <limits>

#include "io/run/table_reader.hpp"

namespace quench::io {

namespace {

constexpr std::array kVortexColumns{"t", "component", "x", "y", "z", "charge"};

std::string as_line(const auto& cells) { return fmt::format("{}\n", fmt::join(cells, ",")); }

}  // namespace

void VortexTable::require_readable(const std::filesystem::path& path) {
  TableReader table(path, kVortexColumns);
  while (table.next()) {
  }
}

VortexTable::VortexTable(std::filesystem::path path, const SeriesLength& earlier)
    : path_(std::move(path)) {
  if (earlier.count == 0) remove(path_);
  drop_from(std::nextafter(earlier.last_time, std::numeric_limits<double>::infinity()));
}

// Writes a new file, because a copy of the run made of hard links shares the old one.
void VortexTable::drop_from(double time) {
  if (!exists(path_)) return;
  TableReader table(path_, kVortexColumns);
  AtomicFile kept(path_);
  kept.add(as_line(kVortexColumns));
  while (const std::optional<TableReader::Line> row = table.next()) {
    if (row->leading.front() < time)
      kept.add(as_line(std::span(row->cells).first(row->leading.size())));
  }
  kept.publish();
}

void VortexTable::append(double time, std::span<const Vortex> vortices) {
  File file(path_, File::Mode::kAppend);
  std::string text = file.size() == 0 ? as_line(kVortexColumns) : "";
  for (const auto& [component, at, charge] : vortices)
    text += fmt::format("{},{},{},{}\n", time, component + 1, fmt::join(at, ","), charge);
  file.append(text);
  file.close();
}

void VortexTable::sync() const {
  if (exists(path_)) sync_path(path_);
}

}  // namespace quench::io

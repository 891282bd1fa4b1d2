#include "io/vortex_table.hpp"

#include <fmt/ranges.h>

#include <cmath>
#include <fstream>
#include <limits>

namespace quench::io {

VortexTable::VortexTable(std::filesystem::path path, const SeriesLength& earlier)
    : path_(std::move(path)) {
  if (earlier.count == 0) remove(path_);
  drop_from(std::nextafter(earlier.last_time, std::numeric_limits<double>::infinity()));
}

// A line that was cut short goes too.
void VortexTable::drop_from(double time) {
  if (!exists(path_)) return;
  std::ifstream table(path_, std::ios::binary);
  Index kept = 0;
  for (std::string line; std::getline(table, line) && !table.eof(); kept += std::ssize(line) + 1) {
    if (kept > 0 && std::strtod(line.c_str(), nullptr) >= time) break;
  }
  if (!table.is_open() || table.bad())
    throw std::system_error(errno, std::generic_category(), "cannot read " + path_.string());
  File(path_, File::Mode::kAppend).cut_back(kept);
}

void VortexTable::append(double time, std::span<const Vortex> vortices) {
  File file(path_, File::Mode::kAppend);
  std::string text = file.size() == 0 ? "t,component,x,y,z,charge\n" : "";
  for (const auto& [component, at, charge] : vortices)
    text += fmt::format("{},{},{},{}\n", time, component + 1, fmt::join(at, ","), charge);
  file.append(text);
  file.close();
}

void VortexTable::sync() const {
  if (exists(path_)) sync_path(path_);
}

}  // namespace quench::io

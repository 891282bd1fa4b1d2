#include "app/setup/format.hpp"

#include <fmt/format.h>

#include <cmath>

namespace quench::app {

std::string format_bytes(double bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  std::size_t unit = 0;
  for (; bytes >= 999.5 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.3g} {}", bytes, kUnits[unit]);
}

std::string format_duration(double seconds) {
  if (seconds < 59.5) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 0);
  const bool hours = seconds >= 3599.5;
  const double small = std::round(hours ? seconds / 60 : seconds);
  return fmt::format("{:.0f}{}{:02.0f}{}", std::floor(small / 60), hours ? 'h' : 'm',
                     std::fmod(small, 60), hours ? 'm' : 's');
}

std::string counted(Index count, const std::string& noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace quench::app

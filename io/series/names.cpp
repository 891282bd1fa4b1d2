#include "io/series/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "kernels/formula/parser.hpp"

namespace quench::io {

namespace fs = std::filesystem;

fs::path SeriesName::index(Format format) const {
  return folder_.string() + (format == Format::kHdf5 ? ".xmf" : ".pvd");
}

fs::path SeriesName::frame(Format format, Index number) const {
  return folder_ / fmt::format("{:06}.{}", number, format == Format::kHdf5 ? "h5" : "pvti");
}

fs::path SeriesName::piece(Index number, Index piece) const {
  return folder_ / fmt::format("{:06}_{}.vti", number, piece);
}

std::optional<Index> SeriesName::frame_of(const fs::path& file) const {
  const std::string name = file.filename();
  char* rest = nullptr;
  const Index number = std::strtoll(name.c_str(), &rest, 10);
  const bool is_piece = *rest == '_' && file == piece(number, std::strtoll(rest + 1, nullptr, 10));
  const auto is_frame = [&](Format format) { return file == frame(format, number); };
  if (is_piece || std::ranges::any_of(kFormats, is_frame)) return number;
  return std::nullopt;
}

bool SeriesName::owns(const fs::path& file) const {
  return frame_of(file) ||
         std::ranges::any_of(kFormats, [&](Format format) { return file == index(format); });
}

std::vector<std::string> views_in(const fs::path& directory) {
  std::set<std::string> names;
  if (!is_directory(directory / kViewFolder)) return {};
  for (const fs::directory_entry& entry : fs::directory_iterator(directory / kViewFolder)) {
    if (entry.is_directory() && formula::is_identifier(entry.path().filename().string())) {
      names.insert(entry.path().filename());
    }
  }
  return {names.begin(), names.end()};
}

}  // namespace quench::io

#include "io/series/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "io/series/index.hpp"
#include "kernels/formula/parser.hpp"

namespace quench::io {

namespace fs = std::filesystem;

fs::path SeriesName::index(const OutputFormat& format) const {
  return folder_.string().append(format.index.extension);
}

fs::path SeriesName::frame(const OutputFormat& format, Index number, bool is_rectilinear) const {
  return folder_ /
         fmt::format("{:06}{}", number,
                     is_rectilinear ? format.rectilinear_frame_extension : format.frame_extension);
}

fs::path piece_file(const OutputFormat& format, const fs::path& frame, Index piece) {
  const bool is_image = frame.extension() == format.frame_extension;
  return frame.parent_path() /
         fmt::format("{}_{}{}", frame.stem().string(), piece,
                     is_image ? format.piece_extension : format.rectilinear_piece_extension);
}

std::optional<Index> SeriesName::frame_of(const OutputFormat& format, const fs::path& file) const {
  const std::string name = file.filename();
  char* rest = nullptr;
  const Index number = std::strtoll(name.c_str(), &rest, 10);
  for (const bool is_rectilinear : {false, true}) {
    const fs::path frame_file = frame(format, number, is_rectilinear);
    const bool is_piece =
        !format.piece_extension.empty() && *rest == '_' &&
        file == piece_file(format, frame_file, std::strtoll(rest + 1, nullptr, 10));
    if (is_piece || file == frame_file) return number;
  }
  return std::nullopt;
}

bool SeriesName::owns(const fs::path& file) const {
  return std::ranges::any_of(output_formats(), [&](const OutputFormat& format) {
    return file == index(format) || frame_of(format, file);
  });
}

std::set<std::string> views_in(const fs::path& directory) {
  std::set<std::string> names;
  if (!is_directory(directory / kViewFolder)) return {};
  for (const fs::directory_entry& entry : fs::directory_iterator(directory / kViewFolder)) {
    if (entry.is_directory() && formula::is_identifier(entry.path().filename().string())) {
      names.insert(entry.path().filename());
    }
  }
  return names;
}

}  // namespace quench::io

// The names of the files of a series, relative to the run directory.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "io/series/output_format.hpp"
#include "kernels/base/block.hpp"

namespace quench::io {

constexpr const char* kViewFolder = "views";

// A series has a folder of frames, and beside that folder an index for each format.
class SeriesName {
 public:
  static SeriesName of_snapshots() { return SeriesName("snapshots"); }
  static SeriesName of_view(const std::string& view) {
    return SeriesName(std::filesystem::path(kViewFolder) / view);
  }

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] std::filesystem::path index(const OutputFormat& format) const;
  [[nodiscard]] std::filesystem::path frame(const OutputFormat& format, Index number,
                                            bool is_rectilinear = false) const;

  // The number of the frame of that format which `file` is, or is a piece of.
  [[nodiscard]] std::optional<Index> frame_of(const OutputFormat& format,
                                              const std::filesystem::path& file) const;
  // Whether `file` is an index, a frame or a piece of this series, in any format.
  [[nodiscard]] bool owns(const std::filesystem::path& file) const;

 private:
  explicit SeriesName(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path folder_;
};

// The file of one piece of a frame, for a format that splits its frames.
std::filesystem::path piece_file(const OutputFormat& format, const std::filesystem::path& frame,
                                 Index piece);

// The views that may have files in the run directory.
std::set<std::string> views_in(const std::filesystem::path& directory);

}  // namespace quench::io

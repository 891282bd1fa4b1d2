// The files of a series, relative to the run directory.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "kernels/base/block.hpp"

namespace quench::io {

enum class Format : std::uint8_t { kHdf5, kVtk };
inline constexpr std::array kFormats{Format::kHdf5, Format::kVtk};

constexpr const char* kViewFolder = "views";

// Its frames lie in a folder, with an index for each format beside it.
class SeriesName {
 public:
  static SeriesName of_snapshots() { return SeriesName("snapshots"); }
  static SeriesName of_view(const std::string& view) {
    return SeriesName(std::filesystem::path(kViewFolder) / view);
  }

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] std::filesystem::path index(Format format) const;
  [[nodiscard]] std::filesystem::path frame(Format format, Index number) const;
  [[nodiscard]] std::filesystem::path piece(Index number, Index piece) const;  // of a VTK frame

  // The number of the frame that this file is, or is a piece of.
  [[nodiscard]] std::optional<Index> frame_of(const std::filesystem::path& file) const;
  [[nodiscard]] bool owns(const std::filesystem::path& file) const;

 private:
  explicit SeriesName(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path folder_;
};

// The views that may have files in the run directory.
std::vector<std::string> views_in(const std::filesystem::path& directory);

}  // namespace quench::io

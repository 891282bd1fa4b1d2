// Reads STL and TIFF files with the VTK library. A fault in a file, or a build without VTK, throws
// a runtime_error.
#pragma once

#include <filesystem>
#include <vector>

#include "io/resample/triangles.hpp"

namespace quench::io::vtk {

// The triangles of an ASCII or binary file. There is at least one.
std::vector<Triangle> read_stl(const std::filesystem::path& path);

// Images of one size, with one number in each pixel.
struct ImageStack {
  Index3 shape{};  // the columns, rows and pages
  bool has_integers = false;
  Index pixel_bytes = 0;
  std::vector<std::byte> pixels{};  // as the file orders them, which is with the column fastest
  double (*decode)(const std::byte* pixel) = nullptr;

  [[nodiscard]] double at(Index column, Index row, Index page) const {
    return decode(&pixels[pixel_bytes * (column + shape[0] * (row + shape[1] * page))]);
  }
};

ImageStack read_tiff(const std::filesystem::path& path);

}  // namespace quench::io::vtk

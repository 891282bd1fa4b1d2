// Encodes images and rectilinear grids with the VTK library. No other part of Quench sees that
// library.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "kernels/base/block.hpp"

namespace quench::io::vtk {

// The version of the VTK library, or "" if the build has none.
std::string library_version();

struct Array {
  std::string name;
  ArrayType type;  // a complex array has two components
  std::vector<std::byte> values;
};

struct Image {
  Block box;
  std::array<double, kAxes> origin;  // where index (0, 0, 0) lies, perhaps outside the box
  std::array<double, kAxes> spacing;
  double time;
  std::vector<Array> arrays{};
  // The coordinates of the box's points. If given, they take the place of the origin and spacing.
  std::array<std::vector<double>, kAxes> coordinates{};
};

// Returns the bytes of a compressed .vti file, or with coordinates of a .vtr file. Several threads
// may call it at once.
std::string encode(Image image);

}  // namespace quench::io::vtk

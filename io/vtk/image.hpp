// Encodes image data with the VTK library. No other part of Quench sees that library.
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
};

// Returns the bytes of a compressed .vti file. Several threads may call it at once.
std::string encode(Image image);

}  // namespace quench::io::vtk

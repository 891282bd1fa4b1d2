// All that Quench asks of the VTK library.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "kernels/base/block.hpp"

namespace quench::io::vtk {

// Empty if the build has no VTK.
std::string library_version();

struct Array {
  std::string name;
  ArrayType type;  // a complex one has two components
  std::vector<std::byte> values;
};

struct Image {
  Block box;
  std::array<double, kAxes> origin;  // of the point (0, 0, 0), which need not be in the box
  std::array<double, kAxes> spacing;
  double time;
  std::vector<Array> arrays{};
};

// The bytes of a compressed .vti file. Several threads may call it at once.
std::string encode(Image image);

}  // namespace quench::io::vtk

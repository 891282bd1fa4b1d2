// Takes the place of image.cpp in a build without VTK.
#include <stdexcept>

#include "io/vtk/image.hpp"

namespace quench::io::vtk {

std::string library_version() { return ""; }

// NOLINTNEXTLINE(performance-unnecessary-value-param): the real one takes the values over
std::string encode(Image /*image*/) { throw std::logic_error("this build has no VTK"); }

}  // namespace quench::io::vtk

// Takes the place of stl_reader.cpp and tiff_reader.cpp in a build without VTK.
#include <stdexcept>
#include <string>

#include "io/vtk/readers.hpp"

namespace quench::io::vtk {
namespace {

[[noreturn]] void refuse_format(const std::string& format) {
  throw std::runtime_error("this build has no VTK, which reads " + format +
                           " files; build Quench with VTK, or give the part as an HDF5 array");
}

}  // namespace

std::vector<Triangle> read_stl(const std::filesystem::path& /*path*/) { refuse_format("STL"); }

ImageStack read_tiff(const std::filesystem::path& /*path*/) { refuse_format("TIFF"); }

}  // namespace quench::io::vtk

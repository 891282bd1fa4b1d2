#include "io/series/output_format.hpp"

#include <array>

#include "io/series/frame_writer.hpp"
#include "io/series/index.hpp"
#include "io/vtk/image.hpp"

namespace quench::io {

std::span<const OutputFormat> output_formats() {
  constexpr const char* kNoVtk =
      "this build of Quench has no VTK, so it cannot write \"vtk\". Use \"hdf5\", which "
      "ParaView opens and `quench-post export` converts, or build with the VTK library";
  static const std::array formats{
      OutputFormat{.name = "hdf5",
                   .frame_extension = ".h5",
                   .index = xdmf_index,
                   .make_writer = make_hdf5_writer},
      OutputFormat{.name = "vtk",
                   .frame_extension = ".pvti",
                   .piece_extension = ".vti",
                   .rectilinear_frame_extension = ".pvtr",
                   .rectilinear_piece_extension = ".vtr",
                   .index = pvd_index,
                   .make_writer = make_vtk_writer,
                   .why_unavailable = vtk::library_version().empty() ? kNoVtk : ""}};
  return formats;
}

}  // namespace quench::io

#pragma once

#include "io/hdf5/field_layout.hpp"

namespace quench::io {

// Collective: all ranks write the file together, by parallel HDF5. It gets its name only once it is
// whole and on the disk. A checkpoint or a state is sealed.
void write_field_file(Domain& domain, const std::filesystem::path& path,
                      const OutputGrid& output_grid, const FileMetadata& metadata,
                      std::span<const ArraySource> arrays);

}  // namespace quench::io

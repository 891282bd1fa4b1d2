// Writes fields to one HDF5 file from all ranks, through parallel HDF5.
#pragma once

#include "io/hdf5/field_layout.hpp"

namespace quench::io {

// Collective. The file gets its name only once it is complete and on the disk. A checkpoint or a
// state also gets a checksum header.
void write_field_file(Exchanger& exchanger, const std::filesystem::path& path,
                      const FileContents& contents);

// Collective. Writes a file with a first axis, as safely as write_field_file. A rank need not have
// pieces of every array. The arrays must be able to fetch into memory that is not pinned.
void write_layered_file(const Communicator& ranks, const std::filesystem::path& path,
                        const FileContents& contents);

}  // namespace quench::io

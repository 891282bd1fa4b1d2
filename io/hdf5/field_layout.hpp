// What snapshots, states and checkpoints hold, and where in the file. One rank lays a file out,
// because parallel HDF5 cannot write text of any length. Then all ranks fill its datasets.
#pragma once

#include <filesystem>
#include <span>

#include "io/file/file_metadata.hpp"
#include "io/file/files.hpp"
#include "io/file/output_grid.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench::io {

struct LaidOutFile {
  std::filesystem::path path;
  std::shared_ptr<TempFile> on_root;
  std::vector<Index> starts;  // the byte at which each array begins; they are dense
};

// Collective. Makes the temp_file of `target`, at its full size.
LaidOutFile lay_out(const Communicator& ranks, const std::filesystem::path& target,
                    const OutputGrid& output_grid, const FileMetadata& metadata,
                    std::span<const ArraySource> arrays);

// Throws an InputError if the file is of a newer format.
FileMetadata read_metadata(const std::filesystem::path& path);

// Calls visit(offset, bytes) for each extent of the file that a piece fills, given the byte at
// which its array starts.
void for_each_extent(const OutputGrid& output_grid, Index start, const ArrayType& type,
                     const Block& piece, const std::byte* values,
                     const std::function<void(Index, std::span<const std::byte>)>& visit);

}  // namespace quench::io

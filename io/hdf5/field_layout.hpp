// The layout of the HDF5 file of a snapshot, a state or a checkpoint. One rank lays the file out,
// because parallel HDF5 cannot write variable-length strings. All ranks then fill its datasets.
#pragma once

#include <filesystem>
#include <span>

#include "io/file/file_metadata.hpp"
#include "io/file/files.hpp"

namespace quench::io {

// Not all of ParaView's readers can take a part of a dataset. So in an ensemble's frame, this group
// has a virtual dataset for each of the first few layers. More would swamp ParaView's menus.
constexpr const char* kLayerGroup = "layers";
constexpr Index kMostNamedLayers = 256;

// A temporary file that has its metadata and datasets, but no values yet.
struct LaidOutFile {
  std::filesystem::path path;
  std::shared_ptr<TempFile> on_root;
  std::vector<Index> starts;  // the offset of each array, which is stored contiguously
};

// Collective. Makes the temporary file for `target`, at its full size.
LaidOutFile lay_out(const Communicator& ranks, const std::filesystem::path& target,
                    const FileContents& contents);

// Reads the metadata of a file. Throws an InputError if the file is of a newer format.
FileMetadata read_metadata(const std::filesystem::path& path);

// Calls visit(offset, bytes) for each contiguous range of the file that a piece fills. `start` is
// the offset of the piece's array.
void for_each_extent(const OutputGrid& output_grid, Index start, const ArrayType& type,
                     const Block& piece, const std::byte* values,
                     const std::function<void(Index, std::span<const std::byte>)>& visit);

}  // namespace quench::io

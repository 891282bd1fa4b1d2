// What snapshots, states and checkpoints hold, and where in the file. One rank lays a file out,
// because parallel HDF5 cannot write text of any length. Then all ranks fill its datasets.
#pragma once

#include <filesystem>
#include <span>

#include "io/files.hpp"
#include "solvers/field_transfer.hpp"

namespace quench::io {

// The points that a file holds: every `stride`-th of the grid's, from the first.
struct Lattice {
  Grid grid;
  Index stride = 1;

  [[nodiscard]] Index3 points() const {
    return {ceil_div(grid.points[0], stride), ceil_div(grid.points[1], stride),
            ceil_div(grid.points[2], stride)};
  }
  // Of a piece's first point.
  [[nodiscard]] Index3 place_of(const Block& piece) const {
    return {piece.first[0] / stride, piece.first[1] / stride, piece.first[2] / stride};
  }
};

// A checkpoint keeps these, and its arrays, in a group, so that nobody takes them for the fields.
struct RestartLabel {
  std::string summary;
  Numbers numbers;
};
constexpr const char* kRestartGroup = "restart";

struct FileLabel {
  double time;
  Index step;
  Index stage;
  std::string deck;
  std::optional<RestartLabel> restart{};

  [[nodiscard]] std::string dataset_for(const std::string& array) const {
    return restart ? std::string(kRestartGroup) + "/" + array : array;
  }
};

struct LaidOutDraft {
  std::filesystem::path path;
  std::shared_ptr<Draft> on_root;
  std::vector<Index> starts;  // the byte at which each array begins; they are dense
};

// Collective. Makes the draft of `target`, at its full size.
LaidOutDraft lay_out(const Communicator& ranks, const std::filesystem::path& target,
                     const Lattice& lattice, const FileLabel& label,
                     std::span<const ArraySource> arrays);

// Throws an InputError if the file is of a newer format.
FileLabel read_label(const std::filesystem::path& path);

// Calls visit(offset, bytes) for each stretch of the file that a piece fills, given the byte at
// which its array starts.
void for_each_stretch(const Lattice& lattice, Index start, const ArrayType& type,
                      const Block& piece, const std::byte* values,
                      const std::function<void(Index, std::span<const std::byte>)>& visit);

}  // namespace quench::io

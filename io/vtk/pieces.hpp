// Cuts an output grid into the pieces of a .pvti file. VTK needs every cell to lie in exactly one
// piece, so each piece shares its last plane of points with the next, and another rank may hold
// that plane.
#pragma once

#include "io/file/output_grid.hpp"
#include "io/vtk/image.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench::io::vtk {

// A box of the output grid, and the rank that writes it.
struct Piece {
  int rank;
  Block box;
};

// The pieces of all ranks, each with no more than about `max_points` points.
std::vector<Piece> cut_into_pieces(const Decomposition& split, const OutputGrid& output_grid,
                                   Index max_points);

// Puts this rank's pieces of an array together from its own points and its neighbours' planes.
class PieceAssembler {
 public:
  // Collective. Exchanges the shared planes with the neighbours.
  PieceAssembler(Exchanger& exchanger, const OutputGrid& output_grid, const ArraySource& source);

  // The part of a piece that this rank holds.
  [[nodiscard]] Block own_part(const Block& box) const;
  // Builds a piece from the values at own_part(box) and the received planes. Any thread may call
  // it.
  [[nodiscard]] Array assemble(const Block& box, const std::byte* own_values) const;

 private:
  struct Patch {
    Block box;
    std::vector<std::byte> values;
  };

  [[nodiscard]] Patch make_patch(const Block& box) const;
  void paste(const Block& from, const std::byte* values, Patch& to) const;

  std::string name_;
  ArrayType type_;
  Block own_;
  std::vector<Patch> received_;
};

}  // namespace quench::io::vtk

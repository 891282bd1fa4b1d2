// A output_grid cut into the pieces of a .pvti file. VTK leaves no cell to two pieces and none to
// neither, so each piece shares its last plane of points with the next, which another rank may
// hold.
#pragma once

#include "io/file/output_grid.hpp"
#include "io/vtk/image.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench::io::vtk {

struct Piece {
  int rank;
  Block box;  // of places in the output_grid
};

// Of all ranks, with about `max_points` each at most.
std::vector<Piece> cut_into_pieces(const Decomposition& split, const OutputGrid& output_grid,
                                   Index max_points);

// Puts this rank's pieces of an array together from its own points and its neighbours' planes.
class PieceAssembler {
 public:
  // Collective: brings in those planes.
  PieceAssembler(Domain& domain, const OutputGrid& output_grid, const ArraySource& source);

  // The places of a piece that this rank holds.
  [[nodiscard]] Block own_part(const Block& box) const;
  // Takes the values at those. Any thread may call it.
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

// A lattice cut into the pieces of a .pvti file. VTK leaves no cell to two pieces and none to
// neither, so each piece shares its last plane of points with the next, which another rank may
// hold.
#pragma once

#include "io/lattice.hpp"
#include "io/vtk/image.hpp"
#include "solvers/field_transfer.hpp"

namespace quench::io::vtk {

struct Piece {
  int rank;
  Block box;  // of places in the lattice
};

// Of all ranks, with about `most_points` each at most.
std::vector<Piece> cut_into_pieces(const Decomposition& split, const Lattice& lattice,
                                   Index most_points);

// The values of this rank's pieces of an array.
class PieceReader {
 public:
  // Collective: brings in the shared planes.
  PieceReader(Domain& domain, const Lattice& lattice, const ArraySource& source);

  [[nodiscard]] Array read(const Block& box);

 private:
  struct Patch {
    Block box;
    std::vector<std::byte> values;
  };

  // The part of `box` that this rank holds.
  [[nodiscard]] Patch fetch(const Block& box) const;
  void paste(const Block& from, std::byte* values, Patch& to) const;

  Domain& domain_;
  const Lattice& lattice_;
  const ArraySource& source_;
  Block own_;
  std::vector<Patch> borrowed_;
};

}  // namespace quench::io::vtk

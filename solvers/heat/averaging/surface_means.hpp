// The pieces of a solid's true surface, summed for each cell: their area, their distance from the
// centre, and the means of the boundary conditions over them.
//
// A given temperature acts where the lines between centres leave the solid, which is of second
// order and keeps the matrix symmetric. Any other condition acts on the true area.
#pragma once

#include "solvers/averaging/separation.hpp"
#include "solvers/heat/averaging/part_means.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::heat {

struct SurfaceMeans {
  // A term of a boundary condition, with the mean of its factors of position and of the normal.
  struct Term {
    Expr mean;
    Product product;
  };
  struct Piece {
    SurfaceCells cells;
    std::vector<std::vector<Term>> coefficients;
    double lost = 0;  // this rank's area that no cell of the part is near
  };

  std::vector<Piece> pieces;  // by face, from the solid's surface on
  Expr mass_scaling = 1;
};

// `coefficients` are the formulas to average, by face from the solid's surface on. The model must
// have the volume fractions and the sections of its cut cells.
SurfaceMeans average_surface(const Model& model, const Solid& solid, const CellCoordinates& cells,
                             const PartMeans& means,
                             const std::vector<std::vector<Expr>>& coefficients);

}  // namespace quench::heat

// The sizes of a cell and its faces, as placed formulas. Each is relative to that of a cell of the
// uniform Cartesian grid with the same box and points, and so is 1 on such a grid.
#pragma once

#include "kernels/formula/neighbours.hpp"
#include "solvers/mesh/coordinates.hpp"

namespace quench::heat {

class CellGeometry {
 public:
  explicit CellGeometry(const CellCoordinates& cells) : cells_(cells) {}

  [[nodiscard]] Expr volume() const { return cells_.at_centre(grid_.relative_volume()); }
  [[nodiscard]] Expr width(int axis) const {
    return cells_.at_centre(grid_.width(axis, Expr::index(axis)) / grid_.spacing(axis));
  }
  // The distance from the centre of the cell below.
  [[nodiscard]] Expr distance(int axis) const {
    return (shifted(width(axis), axis, -1) + width(axis)) / 2;
  }

  // The area of one of the cell's faces, which are numbered as those of the box.
  [[nodiscard]] Expr area(int face) const {
    Expr product = face < 2 ? grid_.metric(grid_.face(0, Expr::index(0) + face)) : 1;
    for (const int axis : other_axes(face / 2))
      product = product * grid_.relative_measure(axis, Expr::index(axis));
    return cells_.at_centre(product);
  }
  // The true area of a face over the cell's true volume, in units of 1 / length.
  [[nodiscard]] Expr area_per_volume(int face) const {
    const int axis = face / 2;
    const Expr metric = axis == 0 ? grid_.metric(grid_.face(0, Expr::index(0) + face)) : 1;
    return cells_.at_centre(metric / grid_.relative_measure(axis, Expr::index(axis))) /
           grid_.spacing(axis);
  }

 private:
  const CellCoordinates& cells_;
  const Grid& grid_ = cells_.grid();
};

}  // namespace quench::heat

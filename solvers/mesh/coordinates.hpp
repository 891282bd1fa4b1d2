// Places a deck's formulas in the cells of a grid, by replacing coordinates with formulas of the
// point's index. The results also hold beyond the box, so they may be shifted, and cached in halos.
#pragma once

#include <array>
#include <bitset>

#include "solvers/mesh/grid.hpp"

namespace quench {

class CellCoordinates {
 public:
  using Displacement = std::array<Expr, kAxes>;

  CellCoordinates(const Grid& grid, const Boundaries& boundaries);

  [[nodiscard]] const Grid& grid() const { return grid_; }
  [[nodiscard]] AxisSet periodic() const { return periodic_; }
  // Whether that face of the box exists and is not periodic.
  [[nodiscard]] bool has_box_face(int face) const;

  // A formula at the cell's centre, or displaced from it. Beyond a periodic seam it repeats.
  [[nodiscard]] Expr at_centre(const Expr& expr) const { return centre_(expr); }
  [[nodiscard]] Expr displaced(const Expr& expr, const Displacement& by) const;
  // A formula on a face of the box, for the cells that touch that face.
  [[nodiscard]] Expr on_box_face(const Expr& expr, int face, const Displacement& by = {}) const;
  // A formula with the position of a face across it. The other coordinates are not yet placed.
  [[nodiscard]] Expr restricted_to_face(const Expr& expr, int face) const;
  // A formula on a face of the box, for any cell or ghost in line with the place on that face.
  [[nodiscard]] Expr projected_on_face(const Expr& expr, int face) const;

  // A placed formula, replaced by its mirror image beyond those of `faces` that are walls.
  [[nodiscard]] Expr mirrored(const Expr& placed, std::bitset<kBoxFaces> faces) const;
  // A placed formula in which each part that is undefined beyond a wall, such as sqrt(x), is
  // mirrored there.
  [[nodiscard]] Expr continued(const Expr& placed) const;

  // 1 in the cells that touch a face of the box, unless it is periodic.
  [[nodiscard]] const Expr& edge(int face) const { return edges_.at(face); }
  // 1 where a cell of `mask` meets one outside it on that side.
  [[nodiscard]] Expr exposure(const Expr& mask, int side) const;

 private:
  [[nodiscard]] Rewriter placing(Displacement position) const;

  Grid grid_;
  AxisSet periodic_;
  std::array<Expr, kAxes> index_;
  Displacement position_;
  std::array<Expr, kBoxFaces> edges_;
  mutable Rewriter centre_;  // kept, so that equal formulas stay one formula
};

}  // namespace quench

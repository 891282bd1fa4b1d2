// A deck's formulas at points that may lie beyond the box. The results are of the point's index, so
// they may be shifted, and tabulated in halos.
#pragma once

#include <bitset>

#include "solvers/mesh/grid.hpp"

namespace quench {

class CellCoordinates {
 public:
  CellCoordinates(const Grid& grid, const Boundaries& boundaries);

  // These two repeat beyond a periodic seam.
  [[nodiscard]] formula::Expr at_centre(const formula::Expr& expr) const;
  [[nodiscard]] formula::Expr on_face(const formula::Expr& expr, int face) const;

  // Beyond those faces that are walls, the mirror image of a formula that has been placed.
  [[nodiscard]] formula::Expr mirrored(const formula::Expr& placed,
                                       std::bitset<kBoxFaces> faces) const;
  // Beyond the walls, the formula itself; but the mirror image of any part, such as sqrt(x), that
  // does not exist there.
  [[nodiscard]] formula::Expr continued(const formula::Expr& placed) const;

 private:
  Grid grid_;
  AxisSet periodic_;
};

}  // namespace quench

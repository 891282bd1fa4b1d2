// The gradient of T in the cells near a slanted edge. The flows through such a cell's own faces
// follow the staircase, and mix the two materials. So the gradient is a mean of the slopes of T on
// the links nearby, from centre to centre, that lie wholly in the cell's own material.
//
// One kernel marks the links in work fields, and the outputs then read those up to two cells away.
#pragma once

#include "solvers/heat/balance/finite_volume.hpp"

namespace quench::heat {

// The work fields: one for each of the grid's axes, and then T.
constexpr ArrayArg kLinks = ArrayArg::field("links", kReal);

class SlantedGradient {
 public:
  static constexpr Index kReach = 2;  // in cells, for which the fields need halos even at walls

  // The model must have slanted edges. All three must outlive this object.
  SlantedGradient(const FiniteVolumeBalance& balance, const Model& model,
                  const CellCoordinates& cells);

  static int work_fields(const Grid& grid) { return grid.dimensions + 1; }

  // The kernel that fills the work fields.
  [[nodiscard]] KernelSpec marking_links() const;
  // `factor` times the gradient along an axis near an edge, and `usual` elsewhere.
  [[nodiscard]] Expr near_edge_or(int axis, const Expr& factor, const Expr& usual) const;

 private:
  // The mark of the link below the cell at that offset, or 0 if that lies beyond a wall.
  [[nodiscard]] Expr mark_at(int axis, const Index3& offset) const;
  // The offsets of the cells whose lower links along an axis lie within that many cells.
  [[nodiscard]] std::vector<Index3> links_within(int axis, Index reach) const;

  const FiniteVolumeBalance& balance_;
  const Model& model_;
  const CellCoordinates& cells_;
  const Grid& grid_ = cells_.grid();
  Expr is_near_edge_ = 0;
};

}  // namespace quench::heat

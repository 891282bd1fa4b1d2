// The cell means of a feature that moves, such as a beam, or whose shape depends on the fields.
// Kernels take them at each step, by the midpoint rule on a lattice within the cell, and an edge
// becomes a ramp across one lattice cell.
#pragma once

#include <optional>

#include "solvers/averaging/cell_boxes.hpp"
#include "solvers/stage/stage.hpp"

namespace quench {

// The most points of the lattice in one cell.
constexpr Index kMostLatticePoints = 1024;

class MovingMean {
 public:
  // Finds the coarsest lattice that gives the formula's total throughout the stage. There is none
  // if that would need too many points. `typical` is the formula with typical values for any
  // fields, and `amplitude` is the formula of time that multiplies it.
  static std::optional<MovingMean> fit(const Expr& formula, const Expr& typical,
                                       const Expr& amplitude, const CellBoxes& cells,
                                       const Stage& stage);

  // Whether the values at the centres do not suffice.
  [[nodiscard]] bool averages() const { return has_ramps_ || counts_ != Index3{1, 1, 1}; }
  // The mean over the share `extent` of the cell along each axis, around the formula's position.
  [[nodiscard]] Expr mean(const std::array<Expr, kAxes>& extent = {1, 1, 1}) const;

 private:
  MovingMean(Expr formula, Grid grid) : formula_(std::move(formula)), grid_(std::move(grid)) {}

  Expr formula_;
  Grid grid_;
  Index3 counts_{1, 1, 1};
  bool has_ramps_ = false;
};

}  // namespace quench

// The formulas for a plaquette: one face of a cell, between four points. They read CellCorners.
#pragma once

#include "solvers/stage/stage.hpp"

namespace quench {

class Plaquette {
 public:
  // `offset` is subtracted from the field.
  Plaquette(const Grid& grid, int field, bool complex, int normal, const Value& offset);

  // The face's two axes, in right-handed order with its normal.
  static std::array<int, 2> axes_of(int normal) {
    return {(normal + 1) % kAxes, (normal + 2) % kAxes};
  }

  // The winding number: -1, 0 or 1. Faces agree about the edges that they share, so lines never end
  // by rounding.
  [[nodiscard]] Expr winding() const;
  // The zero of the bilinear field, in cells from the point along the two axes: never quite 0 or 1.
  [[nodiscard]] const std::array<Expr, 2>& place() const { return place_; }
  // The plaquette's share of a line's length: the cell's thickness, times the cosine to the normal.
  [[nodiscard]] Expr length() const;

  [[nodiscard]] Value mean() const { return value_at(near_, {0.5, 0.5}); }
  [[nodiscard]] Expr mean_density() const;
  [[nodiscard]] Expr gradient_squared() const;  // within the face

 private:
  using Place = std::array<Expr, 2>;
  using Corners = std::array<Value, 4>;  // the first axis fastest

  static Value value_at(const Corners& corners, const Place& place);
  // The derivatives along the two axes, per cell.
  [[nodiscard]] std::array<Value, 2> slopes_at(const Place& place) const;

  std::array<double, kAxes> spacing_;  // along the two axes and the normal
  Corners near_;
  Corners far_;  // the next face along the normal
  Place place_{0.5, 0.5};
};

}  // namespace quench

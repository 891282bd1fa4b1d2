// Functions of the fields beyond a wall that holds a value g. The ghost of u is 2 g - u, which may
// lie where a function such as u^2 has turned round, or one such as sqrt(u) is undefined.
#pragma once

#include "solvers/mesh/boundary_conditions.hpp"
#include "solvers/mesh/coordinates.hpp"

namespace quench {

// The formulas that these methods take and give are placed, and read the fields only at the point.
class ValueWalls {
 public:
  // Both arguments must outlive this object.
  ValueWalls(const CellCoordinates& coordinates, const BoundaryConditions& conditions)
      : coordinates_(coordinates), conditions_(conditions) {}

  // f, reflected about its own value on the wall: 2 f(g) - f(u), where u is the ghost's image.
  [[nodiscard]] Expr reflected(const Expr& f) const;
  // f itself, or reflected(f) where f is not finite.
  [[nodiscard]] Expr defined(const Expr& f) const;
  // A coefficient of diffusion that keeps the sign which it has between the wall and the image.
  [[nodiscard]] Expr of_one_sign(const Expr& coefficient) const;

 private:
  [[nodiscard]] bool holds(const Expr& node, int face) const;
  [[nodiscard]] Expr beyond(int face) const;
  // f, with the ghosts beyond the faces of `axis` moved so many times their distance from g.
  [[nodiscard]] Expr moved(const Expr& f, int axis, double times) const;

  const CellCoordinates& coordinates_;
  const BoundaryConditions& conditions_;
};

}  // namespace quench

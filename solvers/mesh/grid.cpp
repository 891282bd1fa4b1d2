#include "solvers/mesh/grid.hpp"

#include <fmt/ranges.h>

#include <span>

namespace quench {

Expr Grid::coordinate(int axis, const Expr& index) const {
  const double middle_index = static_cast<double>(points[axis] - 1) / 2;
  return (index - middle_index) * spacing(axis) + (lower[axis] + upper[axis]) / 2;
}

Expr Grid::wrapped_index(int axis, AxisSet periodic) const {
  if (points[axis] == 1) return 0;
  const auto n = static_cast<double>(points[axis]);
  Expr index = Expr::index(axis);
  if (!(periodic & axis_bit(axis))) return index;
  return index - n * Expr::apply(Op::kFloor, (index + 0.5) * (1 / n));
}

Expr Grid::waves(int axis, double shift) const {
  const auto n = static_cast<double>(points[axis]);
  const Expr mode = Expr::index(axis) + shift;
  return select(less(mode, n / 2), mode, mode - n);
}

Rewriter Grid::locator() const {
  return Rewriter([grid = *this](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kCoordinate) return std::nullopt;
    const int axis = static_cast<int>(node.leaf().id);
    return grid.coordinate(axis, Expr::index(axis));
  });
}

std::string Grid::describe_point(const Index3& point) const {
  std::string text;
  for (int axis = 0; axis < dimensions; ++axis) {
    text += fmt::format("{}{} = {:g}", axis > 0 ? ", " : "", kAxisNames[axis],
                        coordinate(axis, point[axis]));
  }
  return text;
}

std::string Grid::describe_shape() const {
  return fmt::format("{}", fmt::join(std::span(points).first(dimensions), " x "));
}

}  // namespace quench

#include "solvers/heat/cells.hpp"

#include "kernels/formula/calculus.hpp"
#include "kernels/formula/neighbours.hpp"

namespace quench::heat {

using formula::Expr;
using formula::Op;

namespace {

bool is_field(const Expr& leaf, VariableId field) {
  return leaf.op() == Op::kVariable && leaf.leaf().id == field;
}

}  // namespace

Cells::Cells(const Grid& grid, const Boundaries& boundaries)
    : grid_(grid),
      periodic_(periodic_axes(boundaries)),
      index_{grid.wrapped_index(0, periodic_), grid.wrapped_index(1, periodic_),
             grid.wrapped_index(2, periodic_)},
      position_{grid.coordinate(0, index_[0]), grid.coordinate(1, index_[1]),
                grid.coordinate(2, index_[2])},
      centre_(placing(position_)) {
  for (int face = 0; face < kSurface; ++face) {
    const Index last = grid.points[face / 2] - 1;
    if (has_box_face(face)) edges_[face] = last == 0 ? 1 : Expr::edge(face / 2, face % 2 * last);
  }
}

formula::Rewriter Cells::placing(std::array<Expr, kAxes> position) const {
  return formula::Rewriter(
      [position = std::move(position), index = index_](const Expr& node) -> std::optional<Expr> {
        if (node.op() == Op::kCoordinate) return position.at(node.leaf().id);
        if (node.op() == Op::kIndex) return index.at(node.leaf().id);
        return std::nullopt;
      });
}

bool Cells::has_box_face(int face) const {
  return face / 2 < grid_.dimensions && !(periodic_ & axis_bit(face / 2));
}

Expr Cells::displaced(const Expr& expr, const std::array<Expr, kAxes>& by) const {
  return placing({position_[0] + by[0], position_[1] + by[1], position_[2] + by[2]})(expr);
}

Expr Cells::on_box_face(const Expr& expr, int face, const std::array<Expr, kAxes>& by) const {
  std::array position{position_[0] + by[0], position_[1] + by[1], position_[2] + by[2]};
  position.at(face / 2) = (face % 2 == 0 ? grid_.lower : grid_.upper).at(face / 2);
  return placing(position)(expr);
}

Expr Cells::exposure(const Expr& mask, int side) const {
  const int axis = side / 2;
  const auto last = static_cast<double>(grid_.points.at(axis) - 1);
  if (last == 0) return 0;
  // Not an edge, because that cannot be tabulated.
  const Expr has_neighbour = has_box_face(side) ? 1 - equal(Expr::index(axis), side % 2 * last) : 1;
  return has_neighbour * mask * (1 - shifted(mask, axis, 2 * (side % 2) - 1));
}

Expr with(const Expr& expr, VariableId field, const Expr& value) {
  return formula::Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (!node.uses().data) return node;
    return is_field(node, field) ? std::optional(value) : std::nullopt;
  })(expr);
}

bool uses(const Expr& expr, VariableId field) {
  return depends_on(expr, [field](const Expr& leaf) { return is_field(leaf, field); });
}

bool is_static(const Expr& expr) { return !expr.uses().data && !expr.uses().scalars; }

Expr fall_with_temperature(const Expr& expr) {
  const Expr slope =
      differential(expr, [](const Expr& leaf) { return is_field(leaf, kTemperature) ? 1 : 0; });
  if (!uses(slope, kTemperature)) return -slope;
  return select(non_finite(slope), 0, -slope);
}

}  // namespace quench::heat

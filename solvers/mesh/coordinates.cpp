#include "solvers/mesh/coordinates.hpp"

#include "kernels/formula/calculus.hpp"

namespace quench {

using formula::Expr;
using formula::Op;

CellCoordinates::CellCoordinates(const Grid& grid, const Boundaries& boundaries)
    : grid_(grid), periodic_(periodic_axes(boundaries)) {}

Expr CellCoordinates::at_centre(const Expr& expr) const {
  return formula::Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kCoordinate && node.op() != Op::kIndex) return std::nullopt;
    const auto axis = static_cast<int>(node.leaf().id);
    const Expr index = grid_.wrapped_index(axis, periodic_);
    return node.op() == Op::kIndex ? index : grid_.coordinate(axis, index);
  })(expr);
}

Expr CellCoordinates::on_face(const Expr& expr, int face) const {
  const int axis = face / 2;
  const bool is_upper = face % 2 == 1;
  formula::Rewriter onto_face([&](const Expr& node) -> std::optional<Expr> {
    if (node.uses().axes != axis_bit(axis)) return std::nullopt;
    if (node.op() == Op::kCoordinate) return (is_upper ? grid_.upper : grid_.lower)[axis];
    if (node.op() == Op::kIndex) return is_upper ? static_cast<double>(grid_.points[axis] - 1) : 0;
    return std::nullopt;
  });
  return continued(at_centre(onto_face(expr)));
}

Expr CellCoordinates::mirrored(const Expr& placed, std::bitset<kBoxFaces> faces) const {
  return formula::Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kIndex || (node.uses().axes & periodic_) != 0) return std::nullopt;
    const std::size_t axis = node.leaf().id;
    Expr index = node;
    if (faces[2 * axis]) index = max(index, -1 - index);
    if (faces[2 * axis + 1])
      index = min(index, static_cast<double>(2 * grid_.points[axis] - 1) - index);
    return index;
  })(placed);
}

Expr CellCoordinates::continued(const Expr& placed) const {
  return formula::Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.uses().data) return std::nullopt;
    if ((node.uses().axes & ~periodic_) == 0 || !may_be_undefined(node)) return node;
    return select(non_finite(node), mirrored(node, std::bitset<kBoxFaces>().set()), node);
  })(placed);
}

}  // namespace quench

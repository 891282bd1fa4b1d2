#include "kernels/formula/neighbours.hpp"

namespace quench::formula {

Expr shifted(const Expr& expr, const Offset& offset) {
  AxisSet moved = 0;
  for (int axis = 0; axis < kAxes; ++axis) moved |= offset[axis] != 0 ? axis_bit(axis) : 0;
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    const AxisSet axes = node.uses().axes;
    if ((axes & moved) == 0) return node;
    Leaf leaf = node.leaf();
    const auto id = static_cast<int>(leaf.id);
    for (int axis = 0; axis < kAxes; ++axis)
      leaf.offset[axis] += axes & axis_bit(axis) ? offset[axis] : 0;
    switch (node.op()) {
      case Op::kIndex: return node + offset[id];
      case Op::kEdge: return Expr::edge(id, static_cast<Index>(leaf.constant) - offset[id]);
      case Op::kLoad: return Expr::argument(Op::kLoad, leaf);
      case Op::kTemporary: return Expr::temporary(id, leaf.offset);
      default: return std::nullopt;
    }
  })(expr);
}

Expr shifted(const Expr& expr, int axis, int steps) {
  Offset offset{};
  offset.at(axis) = steps;
  return shifted(expr, offset);
}

std::vector<Expr> away_from_edges(std::vector<Expr> formulas) {
  Rewriter simplify([](const Expr& node) {
    return node.op() == Op::kEdge ? std::optional<Expr>(0) : std::nullopt;
  });
  for (Expr& formula : formulas) formula = simplify(formula);
  return formulas;
}

}  // namespace quench::formula

#include "solvers/heat/model.hpp"

#include "kernels/formula/calculus.hpp"

namespace quench::heat {

namespace {

bool is_field(const Expr& leaf, VariableId field) {
  return leaf.op() == Op::kVariable && leaf.leaf().id == field;
}

}  // namespace

Expr with(const Expr& expr, VariableId field, const Expr& value) {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (!node.uses().data) return node;
    return is_field(node, field) ? std::optional(value) : std::nullopt;
  })(expr);
}

bool uses(const Expr& expr, VariableId field) {
  return depends_on(expr, [field](const Expr& leaf) { return is_field(leaf, field); });
}

Expr sink_slope_of(const Expr& expr) {
  const Expr slope =
      differential(expr, [](const Expr& leaf) { return is_field(leaf, kTemperature) ? 1 : 0; });
  if (!uses(slope, kTemperature)) return -slope;
  return select(non_finite(slope), 0, -slope);
}

}  // namespace quench::heat

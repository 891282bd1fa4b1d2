#include "solvers/operators/coefficient_jumps.hpp"

#include <algorithm>

#include "kernels/formula/neighbours.hpp"

namespace quench {
namespace {

// A table of the time alone is uniform, and so is no such node.
bool has_point_values(const Expr& node) {
  const Op op = node.op();
  return (op == Op::kLookup || op == Op::kDraw || op == Op::kDecode) && !node.uses().data &&
         node.uses().axes != 0;
}

// Nonzero where a part without fields jumps. An array or a draw differs from cell to cell anyway,
// so there only a large step counts.
Expr part_jumps_above(const Expr& part, int axis) {
  constexpr double kLargeStep = 0.1;  // of the sum of the two values
  const std::vector<Expr> nodes = formula::post_order({&part, 1});
  if (std::ranges::any_of(nodes, has_point_values)) {
    const Expr next = shifted(part, axis, 1);
    return less(kLargeStep * (abs(Value(part)) + abs(Value(next))), abs(Value(next - part)));
  }
  Expr count = 0;
  for (const Expr& node : nodes) {
    if (!is_spatial_switch(node) || !(node.uses().axes & axis_bit(axis))) continue;
    const Expr branch = node.op() == Op::kMod
                            ? Expr::apply(Op::kFloor, node.arguments()[0] / node.arguments()[1])
                            : node;
    count = count + (1 - equal(branch, shifted(branch, axis, 1)));
  }
  return count;
}

// The coefficient with the point's own fields, in the material so many steps away.
Expr in_material_at(const Expr& coefficient, int axis, int steps) {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    return node.uses().data ? std::nullopt : std::optional(shifted(node, axis, steps));
  })(coefficient);
}

}  // namespace

// The floor that wraps an index round a periodic axis is none of the deck's, and does not count.
bool is_spatial_switch(const Expr& node) {
  constexpr std::array kSwitches{Op::kLess,  Op::kLessEqual, Op::kEqual, Op::kSign,
                                 Op::kFloor, Op::kCeil,      Op::kMod};
  if (std::ranges::count(kSwitches, node.op()) == 0 || node.uses().data || node.uses().axes == 0)
    return false;
  const Expr& scaled = node.arguments().front();
  return node.op() != Op::kFloor || scaled.op() != Op::kMultiply ||
         scaled.arguments()[0].op() != Op::kAdd ||
         scaled.arguments()[0].arguments()[0].op() != Op::kIndex;
}

bool may_jump(const Expr& expr) {
  return std::ranges::any_of(formula::post_order({&expr, 1}), [](const Expr& node) {
    return is_spatial_switch(node) || has_point_values(node);
  });
}

Expr jumps_above(const Expr& coefficient, int axis) {
  Expr count = 0;
  Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.uses().data) return std::nullopt;
    if (node.uses().axes & axis_bit(axis)) count = count + part_jumps_above(node, axis);
    return node;
  })(coefficient);
  return count;
}

Expr in_series_above(const Expr& coefficient, int axis) {
  const Expr below = (coefficient + shifted(in_material_at(coefficient, axis, -1), axis, 1)) / 2;
  const Expr above = (in_material_at(coefficient, axis, 1) + shifted(coefficient, axis, 1)) / 2;
  const Expr signs = Expr::apply(Op::kSign, below) * Expr::apply(Op::kSign, above);
  return select(less(0, signs), 2 * below * (above / (below + above)),
                abs(Value(signs)) * (below + above) / 2);
}

}  // namespace quench

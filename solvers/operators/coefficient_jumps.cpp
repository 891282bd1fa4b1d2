#include "solvers/operators/coefficient_jumps.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/formula/neighbours.hpp"

namespace quench {
namespace {

// Whether a node reads an array or a draw that varies with position. A table of time does not.
bool has_point_values(const Expr& node) {
  const Op op = node.op();
  return (op == Op::kLookup || op == Op::kDraw || op == Op::kDecode) && !node.uses().data &&
         node.uses().axes != 0;
}

// A placed formula without fields, that share of the way to the next point.
Expr on_the_way(const Expr& part, int axis, const Expr& share) {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (!(node.uses().axes & axis_bit(axis))) return node;
    return node.op() == Op::kIndex ? std::optional(node + share) : std::nullopt;
  })(part);
}

// What may make a coefficient jump along an axis.
struct JumpSources {
  JumpSources(const Expr& coefficient, int axis) : axis(axis) {
    Rewriter([&](const Expr& node) -> std::optional<Expr> {
      if (node.uses().data) return std::nullopt;
      if (node.uses().axes & axis_bit(axis)) add(node);
      return node;
    })(coefficient);
  }

  void add(const Expr& part) {
    const std::vector<Expr> nodes = formula::post_order({&part, 1});
    if (std::ranges::any_of(nodes, has_point_values)) {
      arrays.push_back(part);
      return;
    }
    for (const Expr& node : nodes) {
      if (!is_spatial_switch(node) || !(node.uses().axes & axis_bit(axis))) continue;
      const std::span<const Expr> a = node.arguments();
      branches.push_back(node.op() == Op::kMod ? Expr::apply(Op::kFloor, a[0] / a[1]) : node);
    }
  }

  // How many switches have changed that share of the way to the next point.
  [[nodiscard]] Expr switched(const Expr& share) const {
    Expr count = 0;
    for (const Expr& branch : branches)
      count = count + (1 - equal(branch, on_the_way(branch, axis, share)));
    return count;
  }

  // The share of the way at which a switch changes, by bisection. It is rounded so that a jump on
  // the face gives 1/2 exactly, as an array's does.
  [[nodiscard]] Expr place() const {
    constexpr int kBits = 8;
    Expr share = 0;
    for (int bit = 1; bit <= kBits + 1; ++bit) {
      const Expr further = share + std::exp2(-bit);
      share = select(switched(further), share, further);
    }
    const Expr rounded = Expr::apply(Op::kCeil, share * std::exp2(kBits)) / std::exp2(kBits);
    return select(switched(1), rounded, 0.5);
  }

  int axis;
  std::vector<Expr> branches;  // formulas that are constant between jumps
  std::vector<Expr> arrays;    // the parts without fields that read an array or a draw
};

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

// An array or a draw differs from cell to cell anyway, so there only a large step counts.
Expr jumps_above(const Expr& coefficient, int axis) {
  constexpr double kLargeStep = 0.1;  // of the sum of the two values
  const JumpSources sources(coefficient, axis);
  Expr count = sources.switched(1);
  for (const Expr& part : sources.arrays) {
    const Expr next = shifted(part, axis, 1);
    count =
        count + less(kLargeStep * (abs(Value(part)) + abs(Value(next))), abs(Value(next - part)));
  }
  return count;
}

Expr place_of_jump_above(const Expr& coefficient, int axis) {
  return JumpSources(coefficient, axis).place();
}

Expr in_series_above(const Expr& coefficient, int axis) {
  const Expr below = (coefficient + shifted(in_material_at(coefficient, axis, -1), axis, 1)) / 2;
  const Expr above = (in_material_at(coefficient, axis, 1) + shifted(coefficient, axis, 1)) / 2;
  const Expr share = place_of_jump_above(coefficient, axis);
  const Expr signs = Expr::apply(Op::kSign, below) * Expr::apply(Op::kSign, above);
  return select(less(0, signs), below * (above / (share * above + (1 - share) * below)),
                abs(Value(signs)) * (below + above) / 2);
}

}  // namespace quench

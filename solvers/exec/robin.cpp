#include "solvers/exec/robin.hpp"

#include <algorithm>
#include <limits>

#include "kernels/formula/calculus.hpp"

namespace quench {
namespace {

using ByVariable = std::map<int, Expr>;

bool is_unknown(const Expr& leaf) { return leaf.op() == Op::kVariable; }

Rewriter substituting(const ByVariable& values) {
  return Rewriter([values](const Expr& node) -> std::optional<Expr> {
    return is_unknown(node) ? std::optional(values.at(static_cast<int>(node.leaf().id)))
                            : std::nullopt;
  });
}

// Gauss-Jordan elimination on the entries that are not 0. It needs no pivots, because a wall that
// damps adds to a diagonal of ones.
ByVariable eliminate(std::map<int, ByVariable> matrix, ByVariable right) {
  for (auto& [pivot, pivot_row] : matrix) {
    const Expr scale = 1 / pivot_row.extract(pivot).mapped();
    for (auto& [column, entry] : pivot_row) entry = entry * scale;
    right[pivot] = right[pivot] * scale;
    for (auto& [number, row] : matrix) {
      const auto factor = row.extract(pivot);
      if (!factor) continue;
      for (const auto& [column, entry] : pivot_row)
        row[column] = row[column] - factor.mapped() * entry;
      right[number] = right[number] - factor.mapped() * right[pivot];
    }
  }
  return right;
}

// Newton's correction to the differences w - u.
ByVariable newton_step(const std::map<int, RobinUnknown>& unknowns, const ByVariable& rises,
                       double distance) {
  ByVariable on_face;
  for (const auto& [number, unknown] : unknowns)
    on_face[number] = unknown.in_cell + rises.at(number);
  Rewriter at_face = substituting(on_face);
  std::map<int, ByVariable> jacobian;
  ByVariable residuals;
  for (const auto& [number, unknown] : unknowns) {
    residuals[number] = distance * at_face(unknown.gradient) - rises.at(number);
    jacobian[number][number] = 1;
    for (const auto& [leaf, partial] : formula::gradient(unknown.gradient)) {
      if (!is_unknown(leaf)) continue;
      const Expr slope = at_face(partial);
      Expr& entry = jacobian[number][static_cast<int>(leaf.leaf().id)];
      entry = entry - distance * select(non_finite(slope), 0, slope);
    }
  }
  return eliminate(jacobian, residuals);
}

}  // namespace

std::map<int, Expr> solve_robin(const std::map<int, RobinUnknown>& unknowns, double distance) {
  constexpr int kIterations = 16;
  constexpr int kCautiousIterations = 10;
  constexpr double kCautiousShare = 0.125;
  constexpr double kTolerance = 1e-4;  // of the last correction, whose square is about the error
  const bool is_linear = std::ranges::all_of(unknowns, [](const auto& entry) {
    return formula::is_affine(entry.second.gradient, is_unknown);
  });
  ByVariable rises;
  for (const auto& [number, unknown] : unknowns) rises[number] = 0;
  ByVariable steps;
  for (int i = 0; i < (is_linear ? 1 : kIterations); ++i) {
    steps = newton_step(unknowns, rises, distance);
    for (const auto& [number, unknown] : unknowns) {
      Expr& rise = rises[number];
      const Expr before = unknown.in_cell + rise;
      rise = rise + steps[number];
      // A law such as sqrt(u) or u/(K + u) ends at or just past 0, which a full step may overshoot.
      if (is_linear || i >= kCautiousIterations || !formula::may_be_undefined(unknown.gradient))
        continue;
      rise = select(less(before * (unknown.in_cell + rise), 0),
                    kCautiousShare * before - unknown.in_cell, rise);
    }
  }
  Expr size = 0;
  for (const auto& [number, unknown] : unknowns)
    size = size + abs(Value(unknown.in_cell)) + abs(Value(rises[number]));
  for (auto& [number, rise] : rises) {
    const Expr has_failed = is_linear ? 0 : less(kTolerance * size, abs(Value(steps[number])));
    rise = select(has_failed, Expr(std::numeric_limits<double>::infinity()), rise / distance);
  }
  return rises;
}

}  // namespace quench

#include "kernels/formula/multilinear.hpp"

#include <cmath>

namespace quench::formula {
namespace {

constexpr int kCellCorners = 1 << kAxes;

// Interpolates between a cell's corners, whose lowest bit is their side along x.
template <class Number>
Number between_corners(std::array<Number, kCellCorners> values,
                       const std::array<Number, kAxes>& weights) {
  for (int axis = 0; axis < kAxes; ++axis) {
    for (std::size_t i = 0; i < values.size() >> (axis + 1); ++i)
      values[i] = values[2 * i] + weights[axis] * (values[2 * i + 1] - values[2 * i]);
  }
  return values[0];
}

// Whether `node` is a + (index - cell) (b - a).
bool is_blend(const Expr& node) {
  if (node.op() != Op::kAdd || node.arguments()[1].op() != Op::kMultiply) return false;
  const std::span<const Expr> factors = node.arguments()[1].arguments();
  return factors[0].op() == Op::kSubtract && factors[1].op() == Op::kSubtract &&
         factors[1].arguments()[1].identity() == node.arguments()[0].identity();
}

// The ends of an interval and the whole numbers between them, in turn.
double next_knot(double knot, Interval indices) {
  return knot < indices.upper ? std::min(std::floor(knot) + 1, indices.upper)
                              : Interval::all().upper;
}

}  // namespace

Expr multilinear(const std::shared_ptr<const LookupTable>& array,
                 const std::array<Expr, kAxes>& indices) {
  std::array<std::array<Expr, 2>, kAxes> nodes;
  std::array<Expr, kAxes> weights;
  for (int axis = 0; axis < kAxes; ++axis) {
    const auto last = static_cast<double>(array->shape[axis] - 1);
    const Expr index = clamp(indices[axis], 0, last);
    const Expr cell = min(Expr::apply(Op::kFloor, index), last - 1);
    nodes[axis] = {cell, cell + 1};
    weights[axis] = index - cell;
  }
  std::array<Expr, kCellCorners> corners;
  for (int i = 0; i < kCellCorners; ++i)
    corners[i] = Expr::lookup(array, nodes[0][i % 2], nodes[1][i / 2 % 2], nodes[2][i / 4]);
  return between_corners(corners, weights);
}

double multilinear_value(const LookupTable& array, const std::array<double, kAxes>& indices) {
  std::array<double, kAxes> cell{};
  std::array<double, kAxes> weights{};
  for (int axis = 0; axis < kAxes; ++axis) {
    cell[axis] = std::min(std::floor(indices[axis]), static_cast<double>(array.shape[axis] - 2));
    weights[axis] = indices[axis] - cell[axis];
  }
  std::array<double, kCellCorners> corners{};
  for (unsigned i = 0; i < kCellCorners; ++i)
    corners[i] = array.at(cell[0] + (i & 1U), cell[1] + (i >> 1U & 1U), cell[2] + (i >> 2U));
  return between_corners(corners, weights);
}

// The interpolant is linear along each axis between knots, so its extremes lie on knots.
Interval multilinear_range(const LookupTable& array, const std::array<Interval, kAxes>& indices) {
  Interval range = Interval::none();
  std::array knot{indices[0].lower, indices[1].lower, indices[2].lower};
  while (std::isfinite(knot[2])) {
    range.include(multilinear_value(array, knot));
    for (int axis = 0; axis < kAxes; ++axis) {
      knot[axis] = next_knot(knot[axis], indices[axis]);
      if (std::isfinite(knot[axis]) || axis + 1 == kAxes) break;
      knot[axis] = indices[axis].lower;
    }
  }
  return range;
}

std::optional<MultilinearCall> as_multilinear_call(const Expr& node) {
  std::array<const Expr*, kAxes> weights{};
  const Expr* corner = &node;
  for (int axis = kAxes - 1; axis >= 0; --axis) {
    if (!is_blend(*corner)) return std::nullopt;
    weights[axis] = corner->arguments()[1].arguments().data();
    corner = corner->arguments().data();
  }
  if (corner->op() != Op::kLookup) return std::nullopt;
  MultilinearCall call{&corner->leaf(), {}};
  for (int axis = 0; axis < kAxes; ++axis) {
    const std::span<const Expr> terms = weights[axis]->arguments();
    if (terms[1].identity() != corner->arguments()[axis].identity()) return std::nullopt;
    call.indices[axis] = terms[0];
  }
  return call;
}

}  // namespace quench::formula

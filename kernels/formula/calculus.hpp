// Symbolic differentiation, and tests of how a formula depends on some of its leaves.
#pragma once

#include <functional>

#include "kernels/formula/expr.hpp"

namespace quench::formula {

using LeafTest = std::function<bool(const Expr& leaf)>;

bool depends_on(const Expr& expr, const LeafTest& chosen);

// Whether `expr` is a sum of multiples of the chosen leaves, plus a rest. The test goes by the
// formula's shape, so nonlinear terms that cancel still make it false.
bool is_affine(const Expr& expr, const LeafTest& chosen);

// The change of `expr` when each leaf changes by `change(leaf)`. A jump counts as flat, and a kink
// has the slope of one of its sides. Operators count as leaves.
Expr differential(const Expr& expr, const std::function<Expr(const Expr& leaf)>& change);

// gradient() gives the partial derivative by each leaf or outermost operator, all in one traversal
// (reverse mode).
struct Partial {
  Expr leaf;
  Expr slope;
};
std::vector<Partial> gradient(const Expr& expr);

// Whether `expr` divides by something that varies, or takes its root, its logarithm or the like.
bool may_be_undefined(const Expr& expr);

}  // namespace quench::formula

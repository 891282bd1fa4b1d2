// How a formula depends on some of its leaves.
#pragma once

#include <functional>

#include "kernels/formula/expr.hpp"

namespace quench::formula {

using LeafTest = std::function<bool(const Expr& leaf)>;

bool depends_on(const Expr& expr, const LeafTest& chosen);

// Whether `expr` is a sum of multiples of the chosen leaves, plus a rest. It goes by the formula's
// shape, so terms that cancel may make it say no.
bool is_affine(const Expr& expr, const LeafTest& chosen);

// The change of `expr` when each leaf changes by `change(leaf)`. A jump counts as flat, and a kink
// has the slope of one of its sides. Operators count as leaves.
Expr differential(const Expr& expr, const std::function<Expr(const Expr& leaf)>& change);

// The same for each leaf or outermost operator alone, all in one traversal.
struct Partial {
  Expr leaf;
  Expr slope;
};
std::vector<Partial> gradient(const Expr& expr);

// Whether it divides by, or takes a root or the like of, something that varies.
bool may_be_undefined(const Expr& expr);

}  // namespace quench::formula

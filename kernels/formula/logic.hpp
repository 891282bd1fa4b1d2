// The conditions of a deck's formulas, in Kleene's three-valued logic: true is 1, false is 0, and a
// condition that rests on NaN is NaN. IEEE comparisons would call it false, and hide the failure.
// Formulas that cannot be NaN get the plain operations, and pay nothing.
#pragma once

#include "kernels/formula/value.hpp"

namespace quench::formula {

// Gives `value`, or NaN where `source` is NaN.
Expr nan_with(const Expr& source, const Expr& value);

// Compares a with b. `op` is kLess, kLessEqual or kEqual.
Expr compare(Op op, const Expr& a, const Expr& b);
Expr logical_not(const Expr& a);
// A false operand decides `and`, and a true one `or`, whatever the other is.
Expr logical_and(const Expr& a, const Expr& b);
Expr logical_or(const Expr& a, const Expr& b);
Value if_else(const Expr& condition, const Value& if_true, const Value& if_false);

// The product a b. The conditions among the factors of a real product are joined by `and`, so that
// `2*(x > 0)*(sqrt(x) < 1)` is 0 rather than NaN where x < 0.
Value guarded_product(const Value& a, const Value& b);

}  // namespace quench::formula

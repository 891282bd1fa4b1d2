#include "kernels/formula/logic.hpp"

#include <cmath>
#include <limits>

namespace quench::formula {
namespace {

Expr is_number(const Expr& a) { return a.uses().may_be_nan ? equal(a, a) : 1; }

Expr is_zero(const Expr& a) { return equal(a, 0); }

Expr defined_where(const Expr& is_defined, const Expr& value) {
  return select(is_defined, value, std::numeric_limits<double>::quiet_NaN());
}

// Whether `a` is a comparison, bare or as defined_where() wraps it.
bool is_condition(const Expr& a) {
  const bool is_wrapped = a.op() == Op::kSelect && a.arguments()[2].is_constant() &&
                          std::isnan(a.arguments()[2].constant());
  const Op op = is_wrapped ? a.arguments()[1].op() : a.op();
  return op == Op::kLess || op == Op::kLessEqual || op == Op::kEqual;
}

}  // namespace

Expr nan_with(const Expr& source, const Expr& value) {
  return defined_where(is_number(source), value);
}

Expr compare(Op op, const Expr& a, const Expr& b) {
  return defined_where(is_number(a) * is_number(b), Expr::apply(op, a, b));
}

Expr logical_not(const Expr& a) { return nan_with(a, is_zero(a)); }

Expr logical_and(const Expr& a, const Expr& b) {
  const Expr falsehoods = is_zero(a) + is_zero(b);
  const Expr are_numbers = is_number(a) * is_number(b);
  return defined_where(are_numbers.is(1) ? 1 : are_numbers + falsehoods, is_zero(falsehoods));
}

Expr logical_or(const Expr& a, const Expr& b) {
  const Expr truths = is_number(a) - is_zero(a) + (is_number(b) - is_zero(b));
  const Expr are_numbers = is_number(a) * is_number(b);
  return defined_where(are_numbers.is(1) ? 1 : are_numbers + truths,
                       is_zero(is_zero(a) * is_zero(b)));
}

Value if_else(const Expr& condition, const Value& if_true, const Value& if_false) {
  Value chosen = select(condition, if_true, if_false);
  chosen.re = nan_with(condition, chosen.re);
  return chosen;
}

Value guarded_product(const Value& a, const Value& b) {
  const bool are_conditions = !a.complex && !b.complex && is_condition(a.re) && is_condition(b.re);
  if (are_conditions && (a.re.uses().may_be_nan || b.re.uses().may_be_nan))
    return logical_and(a.re, b.re);
  return a * b;
}

}  // namespace quench::formula

#include "kernels/formula/logic.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <vector>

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

// A product as its conditions and its other factors.
struct Factors {
  std::vector<Expr> conditions;
  Expr rest;
};

Factors factors_of(const Expr& a, int depth) {
  if (is_condition(a)) return {{a}, 1};
  if (a.op() != Op::kMultiply || depth == 0) return {{}, a};
  Factors left = factors_of(a.arguments()[0], depth - 1);
  const Factors right = factors_of(a.arguments()[1], depth - 1);
  left.conditions.insert(left.conditions.end(), right.conditions.begin(), right.conditions.end());
  return {left.conditions, left.conditions.empty() ? a : left.rest * right.rest};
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
  constexpr int kDeepestFactor = 6;
  Value product = a * b;
  if (product.complex || !product.re.uses().may_be_nan) return product;
  const auto [conditions, rest] = factors_of(product.re, kDeepestFactor);
  const auto may_be_nan = [](const Expr& condition) { return condition.uses().may_be_nan; };
  if (conditions.size() < 2 || std::ranges::none_of(conditions, may_be_nan)) return product;
  Expr all = conditions.front();
  for (const Expr& condition : std::span(conditions).subspan(1)) all = logical_and(all, condition);
  return rest * all;
}

}  // namespace quench::formula

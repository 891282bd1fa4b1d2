// Real or complex formulas. Complex arithmetic is spelt out here in real operations, so that no
// back end has to know it.
#pragma once

#include "kernels/formula/expr.hpp"

namespace quench::formula {

struct Value {
  Expr re;
  Expr im;
  bool complex = false;  // by type: sqrt(-1 + 0*i) is i, and sqrt(-1) is not finite

  // NOLINTBEGIN(google-explicit-constructor): reals are values
  Value(double constant = 0) : re(constant) {}
  Value(Expr real) : re(std::move(real)) {}
  // NOLINTEND(google-explicit-constructor)
  Value(Expr re, Expr im) : re(std::move(re)), im(std::move(im)), complex(true) {}

  static Value load(int slot, const ArrayType& type);
  static Value carried(int which = 0) { return {Expr::carried(which, 0), Expr::carried(which, 1)}; }

  [[nodiscard]] bool is(double real) const { return re.is(real) && im.is(0); }
  [[nodiscard]] Uses uses() const { return (re + im).uses(); }

  // This value with `change` applied to each part.
  template <class Change>
  [[nodiscard]] Value each_part(Change&& change) const {
    return complex ? Value(change(re), change(im)) : Value(change(re));
  }
};

Value operator-(const Value& a);
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);

Value conj(const Value& a);
Expr abs(const Value& a);
Expr arg(const Value& a);
Expr abs_squared(const Value& a);
Expr real_dot(const Value& a, const Value& b);  // Re(conj(a) b)
Value exp(const Value& a);
Value log(const Value& a);
Value sqrt(const Value& a);
Value pow(const Value& base, const Value& exponent);
Value select(const Expr& condition, const Value& if_true, const Value& if_false);

// exp(i pi half_turns), by the fast polynomials.
Value unit_phase(const Expr& half_turns);

}  // namespace quench::formula

namespace quench {
using formula::Value;
}  // namespace quench

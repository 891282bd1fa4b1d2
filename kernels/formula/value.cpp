#include "kernels/formula/value.hpp"

#include <cmath>

namespace quench::formula {
namespace {

Value from_polar(const Expr& modulus, const Expr& angle) {
  return {modulus * Expr::apply(Op::kCos, angle), modulus * Expr::apply(Op::kSin, angle)};
}

Value whole_power(Value base, int exponent) {
  if (exponent < 0) return Value(1) / whole_power(base, -exponent);
  Value product(1, 0);
  for (; exponent > 0; exponent /= 2, base = base * base) {
    if (exponent % 2 == 1) product = product * base;
  }
  return product;
}

}  // namespace

Value Value::load(int slot, const ArrayType& type) {
  const Expr re = Expr::load(slot, 0, type.axes);
  return type.complex ? Value(re, Expr::load(slot, 1, type.axes)) : Value(re);
}

Value operator-(const Value& a) {
  return a.each_part([](const Expr& part) { return -part; });
}

Value operator+(const Value& a, const Value& b) {
  return a.complex || b.complex ? Value(a.re + b.re, a.im + b.im) : Value(a.re + b.re);
}

Value operator-(const Value& a, const Value& b) {
  return a.complex || b.complex ? Value(a.re - b.re, a.im - b.im) : Value(a.re - b.re);
}

Value operator*(const Value& a, const Value& b) {
  if (!b.complex) return a.each_part([&](const Expr& part) { return part * b.re; });
  if (!a.complex) return b * a;
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

Value operator/(const Value& a, const Value& b) {
  if (b.complex) return a * conj(b) / Value(abs_squared(b));
  return a.each_part([&](const Expr& part) { return part / b.re; });
}

Value conj(const Value& a) { return a.complex ? Value(a.re, -a.im) : a; }

Expr abs(const Value& a) {
  return a.im.is(0) ? Expr::apply(Op::kAbs, a.re) : Expr::apply(Op::kHypot, a.re, a.im);
}

Expr arg(const Value& a) { return Expr::apply(Op::kAtan2, a.im, a.re); }
Expr abs_squared(const Value& a) { return real_dot(a, a); }
Expr real_dot(const Value& a, const Value& b) { return a.re * b.re + a.im * b.im; }

Value exp(const Value& a) {
  const Expr modulus = Expr::apply(Op::kExp, a.re);
  return a.complex ? from_polar(modulus, a.im) : Value(modulus);
}

Value log(const Value& a) {
  return a.complex ? Value(Expr::apply(Op::kLog, abs(a)), arg(a)) : Expr::apply(Op::kLog, a.re);
}

Value sqrt(const Value& a) {
  return a.complex ? from_polar(Expr::apply(Op::kSqrt, abs(a)), arg(a) / 2)
                   : Expr::apply(Op::kSqrt, a.re);
}

Value pow(const Value& base, const Value& exponent) {
  constexpr double kLargestProduct = 64;
  if (exponent.complex) {
    const Value general = exp(exponent * log(Value(base.re, base.im)));
    return select(equal(abs(base), 0) * less(0, exponent.re), Value(0), general);
  }
  if (!base.complex) return Expr::apply(Op::kPower, base.re, exponent.re);
  const double n = exponent.re.constant();
  if (exponent.re.is_constant() && n == std::round(n) && std::fabs(n) <= kLargestProduct) {
    return whole_power(base, static_cast<int>(n));
  }
  return from_polar(Expr::apply(Op::kPower, abs(base), exponent.re), arg(base) * exponent.re);
}

Value select(const Expr& condition, const Value& if_true, const Value& if_false) {
  const Expr re = select(condition, if_true.re, if_false.re);
  if (!if_true.complex && !if_false.complex) return re;
  return {re, select(condition, if_true.im, if_false.im)};
}

Value unit_phase(const Expr& half_turns) {
  return {Expr::apply(Op::kCosPi, half_turns), Expr::apply(Op::kSinPi, half_turns)};
}

}  // namespace quench::formula

#include "kernels/formula/functions.hpp"

#include <numbers>

#include "kernels/formula/bessel.hpp"
#include "kernels/formula/logic.hpp"

namespace quench::formula {
namespace {

using Unary = Value (*)(const Value&);

Value times_i(const Value& z) { return {-z.im, z.re}; }
Value over_i(const Value& z) { return {z.im, -z.re}; }

Value complex_sin(const Value& z) {
  return {Expr::apply(Op::kSin, z.re) * Expr::apply(Op::kCosh, z.im),
          Expr::apply(Op::kCos, z.re) * Expr::apply(Op::kSinh, z.im)};
}

Value complex_cos(const Value& z) {
  return {Expr::apply(Op::kCos, z.re) * Expr::apply(Op::kCosh, z.im),
          -(Expr::apply(Op::kSin, z.re) * Expr::apply(Op::kSinh, z.im))};
}

Value complex_sinh(const Value& z) { return over_i(complex_sin(times_i(z))); }
Value complex_cosh(const Value& z) { return complex_cos(times_i(z)); }

// cosh(z) / cosh(Re z), which stays finite far from the imaginary axis.
Value scaled_cosh(const Value& z) {
  return {Expr::apply(Op::kCos, z.im), Expr::apply(Op::kTanh, z.re) * Expr::apply(Op::kSin, z.im)};
}

Value complex_tanh(const Value& z) {
  const Value scaled_sinh(Expr::apply(Op::kTanh, z.re) * Expr::apply(Op::kCos, z.im),
                          Expr::apply(Op::kSin, z.im));
  return scaled_sinh / scaled_cosh(z);
}

Value sech(const Value& z) {
  const Value real = 1 / Expr::apply(Op::kCosh, z.re);
  return z.complex ? real / scaled_cosh(z) : real;
}

Value complex_tan(const Value& z) { return over_i(complex_tanh(times_i(z))); }
// The two possible arguments of log are each other's inverse. This takes the one in which nothing
// cancels.
Value complex_asin(const Value& z) {
  const Value root = sqrt(1.0 - z * z);
  return over_i(select(less(0, z.im), -log(root - times_i(z)), log(root + times_i(z))));
}
Value complex_acos(const Value& z) { return std::numbers::pi / 2 - complex_asin(z); }
Value complex_atan(const Value& z) {
  return over_i(log(1.0 + times_i(z)) - log(1.0 - times_i(z))) / 2.0;
}
Value complex_log10(const Value& z) { return log(z) / std::numbers::ln10; }
Value complex_sign(const Value& z) { return select(abs(z), z / abs(z), z); }

Expr both_equal(const Call& a) {
  return compare(Op::kEqual, a[0].re, a[1].re) * compare(Op::kEqual, a[0].im, a[1].im);
}

// The Box-Muller transform of two independent draws.
Value standard_normal(const Call& call) {
  const Expr radius = Expr::apply(Op::kSqrt, -2 * Expr::apply(Op::kLog, Expr::draw(call.key)));
  return radius * Expr::apply(Op::kCosPi, 2 * Expr::draw(call.key.derived(point_math::scramble)));
}

Function of_any(Unary build) {
  return {1, 1, 0, [build](const Call& a) { return build(a[0]); }};
}

Function of_real(Op op) {
  return {1, 1, 1, [op](const Call& a) { return Expr::apply(op, a[0].re); }};
}

Function of_real_or_complex(Op op, Unary complex) {
  return {1, 1, 0, [op, complex](const Call& a) {
            return a[0].complex ? complex(a[0]) : Expr::apply(op, a[0].re);
          }};
}

Function comparison(Op op, bool swapped = false) {
  return {2, 2, 2, [op, swapped](const Call& a) {
            return compare(op, a[swapped ? 1 : 0].re, a[swapped ? 0 : 1].re);
          }};
}

Function of_several_reals(Op op, int most_arguments) {
  return {2, most_arguments, Function::kAny, [op](const Call& a) {
            Expr result = a[0].re;
            for (const Value& next : a.arguments.subspan(1)) {
              result = Expr::apply(op, result, next.re);
            }
            return result;
          }};
}

std::map<std::string, Function> elementary_functions() {
  return {
      {"+", {2, 2, 0, [](const Call& a) { return a[0] + a[1]; }}},
      {"-", {1, 2, 0, [](const Call& a) { return a.arguments.size() > 1 ? a[0] - a[1] : -a[0]; }}},
      {"*", {2, 2, 0, [](const Call& a) { return guarded_product(a[0], a[1]); }}},
      {"/", {2, 2, 0, [](const Call& a) { return a[0] / a[1]; }}},
      {"^", {2, 2, 0, [](const Call& a) { return pow(a[0], a[1]); }}},
      {"<", comparison(Op::kLess)},
      {"<=", comparison(Op::kLessEqual)},
      {">", comparison(Op::kLess, true)},
      {">=", comparison(Op::kLessEqual, true)},
      {"==", {2, 2, 0, both_equal}},
      {"!=", {2, 2, 0, [](const Call& a) { return logical_not(both_equal(a)); }}},
      {"not", {1, 1, 1, [](const Call& a) { return logical_not(a[0].re); }}},
      {"and", {2, 2, 2, [](const Call& a) { return logical_and(a[0].re, a[1].re); }}},
      {"or", {2, 2, 2, [](const Call& a) { return logical_or(a[0].re, a[1].re); }}},
      {"if", {3, 3, 1, [](const Call& a) { return if_else(a[0].re, a[1], a[2]); }}},
      {"sin", of_real_or_complex(Op::kSin, complex_sin)},
      {"cos", of_real_or_complex(Op::kCos, complex_cos)},
      {"tan", of_real_or_complex(Op::kTan, complex_tan)},
      {"asin", of_real_or_complex(Op::kAsin, complex_asin)},
      {"acos", of_real_or_complex(Op::kAcos, complex_acos)},
      {"atan", of_real_or_complex(Op::kAtan, complex_atan)},
      {"atan2", of_several_reals(Op::kAtan2, 2)},
      {"sinh", of_real_or_complex(Op::kSinh, complex_sinh)},
      {"cosh", of_real_or_complex(Op::kCosh, complex_cosh)},
      {"tanh", of_real_or_complex(Op::kTanh, complex_tanh)},
      {"sech", of_any(sech)},
      {"exp", of_any(exp)},
      {"log", of_any(log)},
      {"log10", of_real_or_complex(Op::kLog10, complex_log10)},
      {"sqrt", of_any(sqrt)},
      {"abs", of_any([](const Value& z) { return Value(abs(z)); })},
      {"sign", of_real_or_complex(Op::kSign, complex_sign)},
      {"floor", of_real(Op::kFloor)},
      {"ceil", of_real(Op::kCeil)},
      {"mod", of_several_reals(Op::kMod, 2)},
      {"min", of_several_reals(Op::kMin, Function::kAny)},
      {"max", of_several_reals(Op::kMax, Function::kAny)},
      {"clamp", {3, 3, 3, [](const Call& a) { return clamp(a[0].re, a[1].re, a[2].re); }}},
      {"erf", of_real(Op::kErf)},
      {"erfc", of_real(Op::kErfc)},
      {"re", of_any([](const Value& z) { return Value(z.re); })},
      {"im", of_any([](const Value& z) { return Value(z.im); })},
      {"arg", of_any([](const Value& z) { return Value(arg(z)); })},
      {"conj", of_any(conj)},
      {"noise", {0, 0, 0, standard_normal}},
      {"uniform", {0, 0, 0, [](const Call& call) { return Expr::draw(call.key); }}},
  };
}

}  // namespace

const std::map<std::string, Function>& functions() {
  static const std::map<std::string, Function> table = [] {
    std::map<std::string, Function> all = elementary_functions();
    all.merge(bessel_functions());
    return all;
  }();
  return table;
}

}  // namespace quench::formula

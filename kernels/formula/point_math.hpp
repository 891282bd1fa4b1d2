// The arithmetic of formulas, written once. Constant folding, the CPU's row loops and the generated
// CUDA all call these functions, so this file is also compiled by NVRTC, without standard headers.
#pragma once

#ifndef __CUDACC_RTC__
#include <cmath>
#include <cstring>
#endif

namespace quench::point_math {

#ifndef __CUDACC_RTC__
using std::acos, std::asin, std::atan, std::atan2, std::ceil, std::cos, std::cosh, std::erf,
    std::erfc, std::exp, std::fabs, std::floor, std::fma, std::fmod, std::hypot, std::log,
    std::log10, std::memcpy, std::pow, std::rint, std::sin, std::sinh, std::sqrt, std::tan,
    std::tanh;
#endif

using Word = unsigned long long;

// std::bit_cast by memcpy, because NVRTC 12.0 and 12.2 lack the builtin.
template <class To, class From>
inline To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// (-1)^n value for a whole number n: adding 1.5 * 2^mantissa leaves n's parity in the lowest bit.
inline double negate_if_odd(double value, double n) {
  const Word parity = bit_cast<Word>(n + 0x1.8p52) << 63U;
  return bit_cast<double>(bit_cast<Word>(value) ^ parity);
}
inline float negate_if_odd(float value, float n) {
  const unsigned parity = bit_cast<unsigned>(n + 0x1.8p23F) << 31U;
  return bit_cast<float>(bit_cast<unsigned>(value) ^ parity);
}

template <class Real, class... Higher>
inline Real polynomial(Real x, double lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return static_cast<Real>(lowest);
  } else {
#ifdef __CUDACC_RTC__
    return fma(x, polynomial(x, higher...), static_cast<Real>(lowest));
#else
    // The host's compiler fuses the product and the sum only for a processor that has the
    // instruction.
    return static_cast<Real>(lowest) + x * polynomial(x, higher...);
#endif
  }
}

// sin(pi x) and cos(pi x) to an absolute error of a few roundings, without branches or tables, so
// that they vectorise and need no stack. The coefficients are Chebyshev fits on |r| <= 1/2.
template <class Real>
inline Real sin_pi(Real x) {
  const Real n = rint(x);
  const Real r = x - n;
  if constexpr (sizeof(Real) == sizeof(double)) {
    return negate_if_odd(
        r * polynomial(r * r, 3.141592653589793, -5.167712780049969, 2.5501640398773007,
                       -0.5992645293189447, 0.0821458865731029, -0.007370430505916944,
                       0.0004662998161898394, -2.1903497074626018e-05, 7.697826768224191e-07),
        n);
  } else {
    return negate_if_odd(
        r * polynomial(r * r, 3.1415926400772034, -5.167710076668315, 2.550077386528912,
                       -0.5982904112834275, 0.07765591227601387),
        n);
  }
}

template <class Real>
inline Real cos_pi(Real x) {
  const Real n = rint(x);
  const Real r = x - n;
  if constexpr (sizeof(Real) == sizeof(double)) {
    return negate_if_odd(
        polynomial(r * r, 1.0, -4.934802200544679, 4.058712126416736, -1.3352627688518803,
                   0.2353306302721577, -0.02580689002587539, 0.001929562652479866,
                   -0.00010458286368326585, 4.166399462726949e-06),
        n);
  } else {
    return negate_if_odd(
        polynomial(r * r, 1.0, -4.934802196986985, 4.0587114146834375, -1.3352399607008951,
                   0.23507436832239592, -0.024627111595228457),
        n);
  }
}

// The remainder with the sign of b.
template <class Real>
inline Real floored_remainder(Real a, Real b) {
  const Real remainder = fmod(a, b);
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

// An order as the libraries take it. Theirs must not be negative, and their time grows with it.
template <class Real>
inline int bessel_order(Real order) {
  return order > 0 && order < 1000 ? static_cast<int>(order) : 0;
}

inline double bessel_j(int n, double x) { return jn(n, x); }
inline float bessel_j(int n, float x) { return jnf(n, x); }
inline double bessel_y(int n, double x) { return yn(n, x); }
inline float bessel_y(int n, float x) { return ynf(n, x); }

#ifdef __CUDACC_RTC__
inline double bessel_i0(double x) { return cyl_bessel_i0(x); }
inline float bessel_i0(float x) { return cyl_bessel_i0f(x); }
#else
template <class Real>
inline Real bessel_i0(Real x) {
  return static_cast<Real>(std::cyl_bessel_i(0.0, fabs(static_cast<double>(x))));
}
#endif

// CUDA has no I_n above n = 1. So I_0 is multiplied by the ratios I_k / I_(k-1), whose recurrence
// is stable downwards and forgets its start (Miller's algorithm).
template <class Real>
inline Real bessel_i(int n, Real x) {
  constexpr Real kOverflows = 714;  // beyond this I_0 is infinite, and libstdc++ may throw
  if (!(fabs(x) < kOverflows)) return (n % 2 == 0 ? fabs(x) : x) * exp(fabs(x));
  Real value = bessel_i0(x);
  if (n == 0) return value;
  Real ratio = 0;
  for (int k = n + 10 + static_cast<int>(sqrt(40 * fabs(x))); k > 0; --k) {
    ratio = x / (static_cast<Real>(2 * k) + x * ratio);
    if (k <= n) value *= ratio;
  }
  return value;
}

// The output function of SplitMix64: a bijection whose every output bit depends on every input bit.
inline Word scramble(Word h) {
  h += 0x9E3779B97F4A7C15ULL;
  h = (h ^ (h >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  h = (h ^ (h >> 27U)) * 0x94D049BB133111EBULL;
  return h ^ (h >> 31U);
}

// A draw from (0, 1) that depends only on the key and the global point.
inline double uniform_draw(Word key, double x, double y, double z) {
  const auto whole = [](double index) { return static_cast<Word>(static_cast<long long>(index)); };
  const Word bits = scramble(scramble(key ^ (whole(z) << 32U | whole(y))) ^ whole(x));
  return (static_cast<double>(bits >> 12U) + 0.5) * 0x1p-52;
}

// The whole number nearest to `index` if that lies in [0, count), and otherwise some number in that
// range. The addition leaves it in the low bits, which is quicker than a conversion.
inline unsigned clamped_index(unsigned count, double index) {
  const auto place = static_cast<unsigned>(bit_cast<Word>(index + 0x1.8p52));
  return place < count - 1 ? place : count - 1;
}
inline unsigned clamped_index(unsigned count, float index) {
  if (count > 1U << 22U) return clamped_index(count, static_cast<double>(index));
  const unsigned place = bit_cast<unsigned>(index + 0x1.8p23F) - 0x4B400000U;
  return place < count - 1 ? place : count - 1;
}

constexpr int kCodeBits = 23;

// The bits of `code` from `first_bit` up, modulo `count`. `count` is a power of two, and `code` is
// a whole number that a float can hold.
template <class Real>
inline unsigned bit_field(Real code, unsigned first_bit, unsigned count) {
  return bit_cast<unsigned>(static_cast<float>(code) + 0x1p23F) >> first_bit & (count - 1);
}

// X(name, arguments, rough cost in multiplications, value). min and max pass NaN on, so that a
// formula that fails inside one is still noticed.
// clang-format off
#define QUENCH_FORMULA_OPS(X)                                 \
  X(Negate,     1,  0, -a)                                    \
  X(Add,        2,  1, a + b)                                 \
  X(Subtract,   2,  1, a - b)                                 \
  X(Multiply,   2,  1, a * b)                                 \
  X(Fma,        3,  1, fma(a, b, c))                          \
  X(Divide,     2, 10, a / b)                                 \
  X(Power,      2, 80, pow(a, b))                             \
  X(Less,       2,  1, a < b ? Real(1) : Real(0))             \
  X(LessEqual,  2,  1, a <= b ? Real(1) : Real(0))            \
  X(Equal,      2,  1, a == b ? Real(1) : Real(0))            \
  X(Select,     3,  1, a != 0 ? b : c)                        \
  X(Where,      3,  1, a != 0 ? b : c)                        \
  X(Min,        2,  2, a < b || a != a ? a : b)               \
  X(Max,        2,  2, a > b || a != a ? a : b)               \
  X(Mod,        2, 30, floored_remainder(a, b))               \
  X(Abs,        1,  0, fabs(a))                               \
  X(Sign,       1,  2, a > 0 ? Real(1) : a < 0 ? Real(-1) : a) \
  X(Floor,      1,  4, floor(a))                              \
  X(Ceil,       1,  4, ceil(a))                               \
  X(NonFinite,  1,  2, a - a == 0 ? Real(0) : Real(1))        \
  X(ToSingle,   1,  2, Real(static_cast<float>(a)))           \
  X(Sqrt,       1, 10, sqrt(a))                               \
  X(Hypot,      2, 20, hypot(a, b))                           \
  X(Exp,        1, 20, exp(a))                                \
  X(Log,        1, 30, log(a))                                \
  X(Log10,      1, 30, log10(a))                              \
  X(Sin,        1, 30, sin(a))                                \
  X(Cos,        1, 30, cos(a))                                \
  X(Tan,        1, 40, tan(a))                                \
  X(SinPi,      1, 12, sin_pi(a))                             \
  X(CosPi,      1, 12, cos_pi(a))                             \
  X(Asin,       1, 40, asin(a))                               \
  X(Acos,       1, 40, acos(a))                               \
  X(Atan,       1, 40, atan(a))                               \
  X(Atan2,      2, 50, atan2(a, b))                           \
  X(Sinh,       1, 40, sinh(a))                               \
  X(Cosh,       1, 40, cosh(a))                               \
  X(Tanh,       1, 40, tanh(a))                               \
  X(Erf,        1, 50, erf(a))                                \
  X(Erfc,       1, 70, erfc(a))                               \
  X(BesselJ,    2, 200, bessel_j(bessel_order(b), a))         \
  X(BesselY,    2, 200, bessel_y(bessel_order(b), a))         \
  X(BesselI,    2, 400, bessel_i(bessel_order(b), a))
// clang-format on

// One function object per operation: Add::of(a, b), and so on.
#define QUENCH_DEFINE_OP(name, arguments, cost, value)                                 \
  struct name {                                                                        \
    template <class Real>                                                              \
    static Real of(Real a, [[maybe_unused]] Real b = 0, [[maybe_unused]] Real c = 0) { \
      return value;                                                                    \
    }                                                                                  \
  };
QUENCH_FORMULA_OPS(QUENCH_DEFINE_OP)  // NOLINT(misc-redundant-expression): a != a tests for NaN
#undef QUENCH_DEFINE_OP

}  // namespace quench::point_math

namespace quench {

enum class ReduceOp : unsigned char { kSum, kMin, kMax };

// The result of reducing no terms.
inline double identity(ReduceOp op) {
  const auto infinity = point_math::bit_cast<double>(0x7FF0000000000000ULL);
  if (op == ReduceOp::kSum) return 0;
  return op == ReduceOp::kMin ? infinity : -infinity;
}

inline double combine(ReduceOp op, double a, double b) {
  if (op == ReduceOp::kSum) return a + b;
  return op == ReduceOp::kMin ? point_math::Min::of(a, b) : point_math::Max::of(a, b);
}

}  // namespace quench

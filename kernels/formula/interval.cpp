#include "kernels/formula/interval.hpp"

#include <cmath>
#include <numbers>

namespace quench::formula {
namespace {

constexpr double kUnbounded = Interval::all().upper;
constexpr double kHalfTurn = std::numbers::pi;

bool is_unbounded(Interval a) { return a.magnitude() == kUnbounded; }
Interval negated(Interval a) { return {-a.upper, -a.lower}; }
Interval absolute(Interval a) { return {std::max({a.lower, -a.upper, 0.0}), a.magnitude()}; }
Switching jump_if(bool may) { return may ? Switching::kJump : Switching::kNone; }
Switching kink_if(bool may) { return may ? Switching::kKink : Switching::kNone; }

double value_of(Op op, double a, double b = 0) {
  static const Leaf unused;
  return evaluate(op, unused, a, b, 0);
}

// The range of an operation that is monotonic in each argument.
Interval at_corners(Op op, Interval a, Interval b) {
  Interval range = Interval::none();
  for (const double x : {a.lower, a.upper}) {
    range.include(value_of(op, x, b.lower));
    if (!b.is_point()) range.include(value_of(op, x, b.upper));
  }
  return range;
}

// A function that is monotonic on `domain`, and NaN outside it.
Enclosure monotonic(Op op, Interval a, Interval domain = Interval::all()) {
  const Interval inside{std::max(a.lower, domain.lower), std::min(a.upper, domain.upper)};
  return {inside.is_empty() ? Interval::none() : at_corners(op, inside, {}),
          a.lower < domain.lower || a.upper > domain.upper};
}

Enclosure interval_sum(Interval a, Interval b) {
  const bool cancels = std::isnan(a.lower + b.upper) || std::isnan(a.upper + b.lower);
  const Interval range{a.lower + b.lower, a.upper + b.upper};
  return {range.lower <= range.upper ? range : Interval::all(), cancels};
}

Enclosure interval_product(Interval a, Interval b, bool is_square) {
  if (is_square) {
    const auto [least, most] = absolute(a);
    return {{least * least, most * most}};
  }
  Interval range = Interval::none();
  for (const double x : {a.lower, a.upper}) {
    for (const double y : {b.lower, b.upper}) range.include(x == 0 || y == 0 ? 0 : x * y);
  }
  return {range, (a.contains(0) && is_unbounded(b)) || (b.contains(0) && is_unbounded(a))};
}

Enclosure interval_quotient(Interval a, Interval b) {
  const bool are_infinite = is_unbounded(a) && is_unbounded(b);
  if (b.contains(0))  // the sign of a zero is not known, so neither is that of the pole
    return {Interval::all(), are_infinite || a.contains(0), jump_if(!b.is_point())};
  Interval range = at_corners(Op::kDivide, a, b);
  if (are_infinite) range.include(0);
  return {range, are_infinite};
}

Enclosure interval_power(Interval a, Interval b) {
  const Interval of_sizes = at_corners(Op::kPower, absolute(a), b);
  const bool has_pole = a.contains(0) && b.lower < 0;
  if (a.lower >= 0 && !has_pole) return {of_sizes};
  if (b.is_point() && std::isfinite(b.lower) && !has_pole) {
    if (std::fmod(b.lower, 2) == 0) return {of_sizes};
    if (b.lower == std::floor(b.lower)) return {at_corners(Op::kPower, a, b)};
    if (std::isfinite(a.lower)) {
      return {a.upper < 0 ? Interval::none() : at_corners(Op::kPower, {0, a.upper}, b), true};
    }
  }
  return {{-of_sizes.upper, of_sizes.upper}, a.lower < 0, jump_if(has_pole)};
}

Enclosure interval_remainder(Interval a, Interval b) {
  const bool may_fail = b.contains(0) || is_unbounded(a);
  const Interval any = hull(b, Interval::point(0));
  if (may_fail || is_unbounded(b)) return {any, may_fail, Switching::kJump};
  const Interval turns = at_corners(Op::kDivide, a, b);
  if (std::floor(turns.lower) != std::floor(turns.upper)) return {any, false, Switching::kJump};
  // The quotient may round up to a whole number where the remainder has not wrapped yet.
  for (const double divisor : {b.lower, b.upper}) {
    const double rise = value_of(Op::kMod, a.upper, divisor) - value_of(Op::kMod, a.lower, divisor);
    if (rise < a.width() - std::fabs(divisor) / 2) return {any, false, Switching::kJump};
  }
  return {at_corners(Op::kMod, a, b)};
}

// Whether `a` holds `first` plus some multiple of `period`.
bool meets(Interval a, double first, double period) {
  return std::ceil((a.lower - first) / period) <= (a.upper - first) / period;
}

// A sine or cosine that has a maximum at `crest`.
Enclosure sinusoid(Op op, Interval a, double crest, double period) {
  if (is_unbounded(a)) return {{-1, 1}, true};
  if (a.width() >= period) return {{-1, 1}};
  Interval range = at_corners(op, a, {});
  if (meets(a, crest, period)) range.include(1);
  if (meets(a, crest + period / 2, period)) range.include(-1);
  return {range};
}

Enclosure interval_angle(Interval y, Interval x) {
  if (y.contains(0) && x.lower <= 0) return {{-kHalfTurn, kHalfTurn}, false, Switching::kJump};
  return {at_corners(Op::kAtan2, y, x)};
}

// J_n or Y_n where x is not negative. J_n rises up to x = n at least, and Y_n up to n + 2. Beyond
// that, the modulus of order n + 2, which falls with x, bounds the function and its second
// derivative, and so how far it strays from a chord.
Interval bessel_range(Op op, Interval x, int order) {
  const Interval n = Interval::point(order);
  const double turn = op == Op::kBesselJ ? order : order + 2;
  if (x.is_empty()) return Interval::none();
  if (x.upper <= turn) return at_corners(op, x, n);
  const Interval waves{std::max(x.lower, turn), x.upper};
  const double amplitude =
      std::min(1.0, std::hypot(value_of(Op::kBesselJ, waves.lower, order + 2),
                               value_of(Op::kBesselY, waves.lower, order + 2)));
  const double sag = amplitude * waves.width() * waves.width() / 8;
  const Interval chord = at_corners(op, waves, n);
  Interval range{std::max(chord.lower - sag, -amplitude), std::min(chord.upper + sag, amplitude)};
  range.include(value_of(op, x.lower, order));
  return range;
}

Enclosure interval_bessel(Op op, Interval x, Interval n) {
  if (!n.is_point()) return {Interval::all(), true, Switching::kJump};
  const int order = point_math::bessel_order(n.lower);
  const bool is_odd = order % 2 != 0;
  if (op == Op::kBesselI) return {at_corners(op, is_odd ? x : absolute(x), n)};
  const Interval right = bessel_range(op, {std::max(x.lower, 0.0), x.upper}, order);
  if (op == Op::kBesselY) return {right, x.lower < 0};
  const Interval left = bessel_range(op, {std::max(-x.upper, 0.0), -x.lower}, order);
  return {hull(right, is_odd ? negated(left) : left)};
}

// The operation's own range, failures and switches, where no argument is NaN.
Enclosure of_numbers(Op op, Interval a, Interval b, Interval c, bool are_same) {
  switch (op) {
    case Op::kNegate: return {negated(a)};
    case Op::kAdd: return interval_sum(a, b);
    case Op::kSubtract: return interval_sum(a, negated(b));
    case Op::kMultiply: return interval_product(a, b, are_same);
    case Op::kFma: {
      const Enclosure product = interval_product(a, b, are_same);
      const Enclosure sum = interval_sum(product.range, c);
      return {sum.range, product.may_be_nan || sum.may_be_nan};
    }
    case Op::kDivide: return interval_quotient(a, b);
    case Op::kPower: return interval_power(a, b);
    case Op::kMin:
    case Op::kMax:
      return {{value_of(op, a.lower, b.lower), value_of(op, a.upper, b.upper)},
              false,
              kink_if(a.lower < b.upper && b.lower < a.upper)};
    case Op::kMod: return interval_remainder(a, b);
    case Op::kAbs: return {absolute(a), false, kink_if(a.lower < 0 && a.upper > 0)};
    case Op::kSign:
    case Op::kFloor:
    case Op::kCeil: return {at_corners(op, a, {}), false, Switching::kJump};
    case Op::kHypot:
      return {at_corners(op, absolute(a), absolute(b)), false,
              kink_if(a.contains(0) && b.contains(0))};
    case Op::kSqrt:
    case Op::kLog:
    case Op::kLog10: return monotonic(op, a, {0, kUnbounded});
    case Op::kAsin:
    case Op::kAcos: return monotonic(op, a, {-1, 1});
    case Op::kCosh: return monotonic(op, absolute(a));
    case Op::kSin: return sinusoid(op, a, kHalfTurn / 2, 2 * kHalfTurn);
    case Op::kCos: return sinusoid(op, a, 0, 2 * kHalfTurn);
    case Op::kSinPi: return sinusoid(op, a, 0.5, 2);
    case Op::kCosPi: return sinusoid(op, a, 0, 2);
    case Op::kTan:
      if (!meets(a, kHalfTurn / 2, kHalfTurn)) return monotonic(op, a);
      return {Interval::all(), is_unbounded(a), Switching::kJump};
    case Op::kAtan2: return interval_angle(a, b);
    case Op::kBesselJ:
    case Op::kBesselY:
    case Op::kBesselI: return interval_bessel(op, a, b);
    case Op::kToSingle:
    case Op::kExp:
    case Op::kAtan:
    case Op::kSinh:
    case Op::kTanh:
    case Op::kErf:
    case Op::kErfc: return monotonic(op, a);
    default: return {Interval::all(), true, Switching::kJump};
  }
}

Enclosure truth(bool may_hold, bool may_fail) {
  return {{may_fail ? 0.0 : 1.0, may_hold ? 1.0 : 0.0}, false, jump_if(may_hold && may_fail)};
}

// A comparison is false for NaN.
Enclosure compared(Op op, const Enclosure& left, const Enclosure& right) {
  const Interval a = left.range;
  const Interval b = right.range;
  if (a.is_empty() || b.is_empty()) return truth(false, true);
  const bool has_nan = left.may_be_nan || right.may_be_nan;
  if (op == Op::kLess) return truth(a.lower < b.upper, has_nan || a.upper >= b.lower);
  if (op == Op::kLessEqual) return truth(a.lower <= b.upper, has_nan || a.upper > b.lower);
  return truth(a.lower <= b.upper && b.lower <= a.upper,
               has_nan || (&left != &right && !hull(a, b).is_point()));
}

Enclosure selected(const Enclosure& condition, const Enclosure& b, const Enclosure& c) {
  if (!condition.range.contains(0)) return b;
  if (condition.range.is_point() && !condition.may_be_nan) return c;
  return {hull(b.range, c.range), b.may_be_nan || c.may_be_nan, Switching::kJump};
}

Enclosure arithmetic(Op op, const Enclosure& a, const Enclosure& b, const Enclosure& c) {
  Enclosure result{Interval::none()};
  if (a.range.is_point() && b.range.is_point() && c.range.is_point() && a.range.lower != 0 &&
      b.range.lower != 0 && op != Op::kFma) {
    result.range.include(value_of(op, a.range.lower, b.range.lower));
    result.may_be_nan = result.range.is_empty();
  } else if (!a.range.is_empty() && !b.range.is_empty() && !c.range.is_empty()) {
    result = of_numbers(op, a.range, b.range, c.range, &a == &b);
  }
  const bool has_nan = a.may_be_nan || b.may_be_nan || c.may_be_nan;
  // pow(NaN, 0), pow(1, NaN) and hypot(NaN, infinity) are numbers, which the range must hold.
  if (has_nan && op == Op::kPower && (b.range.contains(0) || a.range.contains(1)))
    result.range.include(1);
  if (has_nan && op == Op::kHypot && is_unbounded(hull(a.range, b.range)))
    result.range.include(kUnbounded);
  result.may_be_nan |= has_nan;
  result.switching = std::max({result.switching, a.switching, b.switching, c.switching});
  return result;
}

}  // namespace

Enclosure enclose(Op op, const Enclosure& a, const Enclosure& b, const Enclosure& c) {
  Enclosure result;
  switch (op) {
    case Op::kLess:
    case Op::kLessEqual:
    case Op::kEqual: return compared(op, a, b);
    case Op::kNonFinite:
      return truth(a.may_be_nan || is_unbounded(a.range),
                   a.range.lower < kUnbounded && a.range.upper > -kUnbounded);
    case Op::kSelect:
    case Op::kWhere: result = selected(a, b, c); break;
    default: result = arithmetic(op, a, b, c);
  }
  // A constant has no switch, whatever its parts do, as when a pulse train is multiplied by 0.
  if (result.range.is_empty() || (result.range.is_point() && !result.may_be_nan))
    result.switching = Switching::kNone;
  return result;
}

}  // namespace quench::formula

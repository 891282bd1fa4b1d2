// Interval arithmetic for the operations of point_math.hpp. The ends of an interval are rounded as
// a point's value is, and not outwards, so bounds hold to rounding and a point gives a point.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "kernels/formula/op.hpp"

namespace quench::formula {

// The numbers from `lower` to `upper`, both included. Either end may be infinite.
struct Interval {
  double lower;
  double upper;

  static constexpr Interval point(double value) { return {value, value}; }
  static constexpr Interval all() {
    return {-std::numeric_limits<double>::infinity(), std::numeric_limits<double>::infinity()};
  }
  static constexpr Interval none() { return {all().upper, all().lower}; }

  [[nodiscard]] bool is_empty() const { return lower > upper; }
  [[nodiscard]] bool is_point() const { return lower == upper; }
  [[nodiscard]] bool contains(double value) const { return lower <= value && value <= upper; }
  [[nodiscard]] double width() const { return lower < upper ? upper - lower : 0; }
  // The largest absolute value.
  [[nodiscard]] double magnitude() const { return std::max({-lower, upper, 0.0}); }

  // Widens the interval to hold `value`, unless that is NaN.
  void include(double value) {
    lower = std::min(lower, value);
    upper = std::max(upper, value);
  }
};

inline Interval hull(Interval a, Interval b) {
  return {std::min(a.lower, b.lower), std::max(a.upper, b.upper)};
}

// The worst that a formula may do within a box.
enum class Switching : std::uint8_t {
  kNone,
  kKink,  // min, max, abs, or a row of a linear table
  kJump,  // a comparison, floor, mod, an array's cell, a branch cut or a pole
};

// What is known of a formula's values over a box.
struct Enclosure {
  Interval range = Interval::all();  // holds every value but NaN, and is empty if all are NaN
  bool may_be_nan = false;
  Switching switching = Switching::kNone;

  [[nodiscard]] bool may_switch() const { return switching != Switching::kNone; }
};

// Encloses an operation of QUENCH_FORMULA_OPS. The last argument is repeated to make three. Passing
// one object twice says that two arguments are the same value, as in a square.
Enclosure enclose(Op op, const Enclosure& a, const Enclosure& b, const Enclosure& c);

}  // namespace quench::formula

namespace quench {
using formula::Interval;
}  // namespace quench

#include "solvers/observe/vortices/plaquette.hpp"

#include "solvers/observe/vortices/cell_corners.hpp"

namespace quench {

namespace {

Expr cross(const Value& a, const Value& b) { return a.re * b.im - a.im * b.re; }

// The signed number of times that the segment from a to b crosses the positive real axis. Products
// are compared, and not subtracted, because a compiler may fuse a subtraction differently for the
// face beyond this edge.
Expr crossing(const Value& a, const Value& b) {
  const Expr rises = less(0, b.im) - less(0, a.im);
  const Expr left = a.re * b.im;
  const Expr right = a.im * b.re;
  return rises * select(less(0, rises), less(right, left), less(left, right));
}

}  // namespace

Plaquette::Plaquette(const Grid& grid, int field, bool complex, int normal, const Value& offset) {
  constexpr int kNewtonSteps = 3;
  constexpr double kMargin = 1e-3;
  const auto [a, b] = axes_of(normal);
  spacing_ = {grid.spacing(a), grid.spacing(b), grid.spacing(normal)};
  for (AxisSet i = 0; i < near_.size(); ++i) {
    const AxisSet corner = i % 2 * axis_bit(a) | i / 2 * axis_bit(b);
    near_[i] = CellCorners::corner_of(field, corner).as(complex).value() - offset;
    far_[i] = CellCorners::corner_of(field, corner | axis_bit(normal)).as(complex).value() - offset;
  }
  // Newton's method finds the zero of the bilinear field.
  for (int step = 0; step < kNewtonSteps; ++step) {
    const Value value = value_at(near_, place_);
    const auto [along_a, along_b] = slopes_at(place_);
    const Expr determinant = cross(along_a, along_b);
    const std::array moves{cross(value, along_b), cross(along_a, value)};
    for (std::size_t i = 0; i < moves.size(); ++i) {
      place_[i] =
          clamp(place_[i] - select(determinant, moves[i] / determinant, 0), kMargin, 1 - kMargin);
    }
  }
}

Value Plaquette::value_at(const Corners& corners, const Place& place) {
  const Value below = corners[0] + (corners[1] - corners[0]) * place[0];
  const Value above = corners[2] + (corners[3] - corners[2]) * place[0];
  return below + (above - below) * place[1];
}

std::array<Value, 2> Plaquette::slopes_at(const Place& place) const {
  const Value twist = near_[3] - near_[2] - (near_[1] - near_[0]);
  return {near_[1] - near_[0] + twist * place[1], near_[2] - near_[0] + twist * place[0]};
}

Expr Plaquette::winding() const {
  return crossing(near_[0], near_[1]) + crossing(near_[1], near_[3]) -
         crossing(near_[2], near_[3]) - crossing(near_[0], near_[2]);
}

// The line runs along the cross product of the gradients of Re psi and Im psi.
Expr Plaquette::length() const {
  const auto [slope_a, slope_b] = slopes_at(place_);
  const Value along_a = slope_a / spacing_[0];
  const Value along_b = slope_b / spacing_[1];
  const Value across = (value_at(far_, place_) - value_at(near_, place_)) / spacing_[2];
  const Expr normal = square(cross(along_a, along_b));
  const Expr all = normal + square(cross(along_b, across)) + square(cross(across, along_a));
  return spacing_[2] * select(all, Expr::apply(Op::kSqrt, normal / all), 1);
}

Expr Plaquette::mean_density() const {
  Expr sum = 0;
  for (const Value& corner : near_) sum = sum + abs_squared(corner);
  return sum / 4;
}

Expr Plaquette::gradient_squared() const {
  const auto [along_a, along_b] = slopes_at({0.5, 0.5});
  return abs_squared(along_a) * (1 / (spacing_[0] * spacing_[0])) +
         abs_squared(along_b) * (1 / (spacing_[1] * spacing_[1]));
}

}  // namespace quench

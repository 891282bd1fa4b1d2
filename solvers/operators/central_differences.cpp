#include "solvers/operators/central_differences.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "kernels/formula/neighbours.hpp"
#include "solvers/operators/coefficient_jumps.hpp"

namespace quench {
namespace {

bool reads_elsewhere(const Expr& node) {
  return node.op() == Op::kTemporary || node.leaf().offset != formula::Offset{};
}

// Whether `expr` is so cheap that each neighbour may as well compute it again.
bool is_cheap(const Expr& expr) {
  constexpr int kMostOnData = 3;
  constexpr int kMostInAll = 16;
  int on_data = 0;
  int in_all = 0;
  for (const Expr& node : formula::post_order({&expr, 1})) {
    if (reads_elsewhere(node)) return false;
    if (node.uses().data) on_data += info(node.op()).cost;
    if (!node.uses().uniform_in_space()) in_all += info(node.op()).cost;
  }
  return on_data <= kMostOnData && in_all <= kMostInAll;
}

// The sums of the weights from each one outwards. They turn a central difference into a flux
// through a face.
std::vector<double> outer_sums(std::vector<double> weights) {
  std::partial_sum(weights.rbegin(), weights.rend(), weights.rbegin());
  return weights;
}

}  // namespace

Expr CentralDifferences::add_temporary(const Expr& expr) {
  temporaries_.push_back(expr);
  return Expr::temporary(static_cast<int>(temporaries_.size()) - 1);
}

Expr CentralDifferences::shiftable(const Expr& argument) {
  const auto [known, is_new] = shiftable_.try_emplace(argument.identity(), argument, 0);
  if (is_new) {
    const Expr everywhere = cache_.cached(coordinates_.continued(argument));
    known->second.second = is_cheap(everywhere) ? everywhere : add_temporary(everywhere);
  }
  return known->second.second;
}

// The width of the cell so many steps along an axis. A ghost is as wide as its mirror image.
Expr CentralDifferences::width(int axis, int steps) const {
  const Expr own = grid_.width(axis, grid_.wrapped_index(axis, coordinates_.periodic()));
  return shifted(coordinates_.mirrored(own, Faces().set()), axis, steps);
}

// The distance to the next centre on one side, which is -1 or 1.
Expr CentralDifferences::gap(int axis, int side) const {
  return (width(axis, 0) + width(axis, side)) / 2;
}

// f so many steps along an axis. A value outside the solid is extrapolated from inside.
Expr CentralDifferences::at(const Expr& f, int axis, int steps) const {
  if (solid_.is_constant() || steps == 0) return shifted(f, axis, steps);
  const Expr opposite = shifted(f, axis, -steps);
  const Expr continued = grid_.grading[axis]
                             ? f + (f - opposite) * (gap(axis, steps) / gap(axis, -steps))
                             : 2 * f - opposite;
  const Expr from_inside = select(shifted(solid_, axis, -steps), continued, f);
  return select(shifted(solid_, axis, steps), shifted(f, axis, steps), from_inside);
}

Expr CentralDifferences::at(const Operands& operands, int axis, int steps) const {
  CellCoordinates::Displacement by;
  by[axis] = steps * grid_.spacing(axis);
  return at(operands.f, axis, steps) +
         coordinates_.continued(coordinates_.displaced(operands.ramp, by));
}

// Adds weight j times term(j), from j = 1, over a power of the spacing.
template <class Term>
Expr CentralDifferences::add(Expr sum, const std::vector<double>& weights, int axis, int power,
                             const Term& term) const {
  for (auto j = static_cast<int>(weights.size()); j > 0; --j)
    sum = fma(weights[j - 1] / std::pow(grid_.spacing(axis), power), term(j), sum);
  return sum;
}

// Nonzero if the coefficient jumps at any of the faces from `first` to `last` above the point's.
Expr CentralDifferences::jumps_within(const Operands& operands, int axis, int first, int last) {
  if (!operands.jumping) return 0;
  const Expr jumps = shiftable(merge_(jumps_above(*operands.jumping, axis)));
  Expr count = 0;
  for (int steps = first; steps <= last; ++steps) count = count + shifted(jumps, axis, steps);
  return count;
}

// The slope and the coefficient on the face above the point, from its two cells alone.
Expr CentralDifferences::narrow_slope(const Operands& operands, int axis) const {
  return (at(operands, axis, 1) - at(operands, axis, 0)) / grid_.spacing(axis);
}

Expr CentralDifferences::narrow_coefficient(const Operands& operands, int axis) {
  Expr mean = (operands.coefficient + at(operands.coefficient, axis, 1)) / 2;
  if (!operands.jumping) return mean;
  const Expr in_series = cache_.cached(merge_(in_series_above(*operands.jumping, axis)));
  return where(jumps_within(operands, axis, 0, 0), select(non_finite(in_series), mean, in_series),
               mean);
}

// Raises a slope or a flux of second order to the scheme's order, from its values on the faces
// around. Faces with a jump between them do not see each other, which keeps the matrix symmetric.
Expr CentralDifferences::widened(const Expr& narrow, const Operands& operands, int axis) {
  const std::vector<double> weights = outer_sums(weights_.face_slope);
  Expr sum = narrow;
  for (int j = 1; j < std::ssize(weights); ++j) {
    for (const int steps : {-j, j}) {
      const Expr is_cut = jumps_within(operands, axis, std::min(steps, 0), std::max(steps, 0));
      sum = sum + select(is_cut, 0, weights[j] * (shifted(narrow, axis, steps) - narrow));
    }
  }
  return sum;
}

// The diffusive flux through the face above the point. The coefficient there keeps the sign of
// its two cells, so that a steep change cannot make a mode grow.
Expr CentralDifferences::flux(const Operands& operands, int axis) {
  const Expr& coefficient = operands.coefficient;
  const Expr gradient = add(0, weights_.face_slope, axis, 1, [&](int j) {
    return at(operands, axis, j) - at(operands, axis, 1 - j);
  });
  const Expr on_face = add(0, weights_.face_value, axis, 0, [&](int j) {
    return at(coefficient, axis, j) + at(coefficient, axis, 1 - j);
  });
  const Expr next = at(coefficient, axis, 1);
  if (scheme_.in_series) return select(on_face, coefficient * next / on_face, 0) * gradient;
  if (scheme_.order == 2)
    return (operands.jumping ? narrow_coefficient(operands, axis) : on_face) * gradient;
  const Expr least = min(coefficient, next);
  const Expr most = max(coefficient, next);
  const Expr wide = clamp(on_face, least - abs(Value(least)) / 2, most + abs(Value(most)) / 2);
  if (!operands.jumping) return add_temporary(gradient * wide);
  const int around = scheme_.order / 2 - 1;
  return add_temporary(widened(narrow_slope(operands, axis), operands, axis) *
                       select(jumps_within(operands, axis, -around, around),
                              narrow_coefficient(operands, axis), wide));
}

Expr CentralDifferences::through(Operands& operands, int axis) {
  if (!operands.through.contains(axis)) operands.through[axis] = flux(operands, axis);
  return operands.through[axis];
}

// What stands under the derivative, on the face above the point. Its differences between a cell's
// faces give the central difference.
Expr CentralDifferences::wide_flux(Op op, Operands& operands, int axis) {
  if (op == Op::kDiffusion) return widened(through(operands, axis), operands, axis);
  const bool is_first = op == Op::kFirstDerivative;
  return add(0, outer_sums(is_first ? weights_.slope : weights_.curvature), axis, is_first ? 0 : 1,
             [&](int j) {
               return at(operands, axis, j) + (is_first ? 1 : -1) * at(operands, axis, 1 - j);
             });
}

// The flux through a face to second order, from the face's two cells.
Expr CentralDifferences::narrow_flux(Op op, const Operands& operands, int axis) {
  if (op == Op::kFirstDerivative) return (at(operands, axis, 0) + at(operands, axis, 1)) / 2;
  return narrow_coefficient(operands, axis) * narrow_slope(operands, axis);
}

Expr CentralDifferences::closed(Expr central, Op op, Operands& operands, int axis,
                                const Closure& closure) {
  const Index n = grid_.points[axis];
  const Index reach = op == Op::kDiffusion ? scheme_.order - 1 : scheme_.order / 2;
  const bool lower = closure.faces[std::size_t{2} * axis];
  const bool upper = closure.faces[std::size_t{2} * axis + 1];
  if (!lower && !upper) return central;
  const Expr narrow = narrow_flux(op, operands, axis);
  const Expr wide = wide_flux(op, operands, axis);
  // Face i lies below cell i.
  const auto flux_at = [&](Index face, Index cell) -> Expr {
    const auto steps = static_cast<int>(face - cell - 1);
    const Index depth = std::min(lower ? face : reach, upper ? n - face : reach);
    if (depth > 0) return shifted(depth < reach ? narrow : wide, axis, steps);
    if (!closure.extrapolates) return 0;
    const int inward = face == 0 ? 1 : -1;
    return 2 * shifted(narrow, axis, steps + inward) - shifted(narrow, axis, steps + 2 * inward);
  };
  std::set<Index> cells;
  for (Index depth = 0; depth < std::min(reach, n); ++depth) {
    if (lower) cells.insert(depth);
    if (upper) cells.insert(n - 1 - depth);
  }
  for (const Index cell : cells) {
    central = where(Expr::edge(axis, cell),
                    (flux_at(cell + 1, cell) - flux_at(cell, cell)) / grid_.spacing(axis), central);
  }
  return central;
}

// The slope of f towards the next centre on one side, along the outward direction.
Expr CentralDifferences::outward_slope(const Expr& f, int axis, int side) const {
  return (at(f, axis, side) - f) / gap(axis, side);
}

// The slope of the parabola through three centres.
Expr CentralDifferences::graded_slope(const Expr& f, int axis) const {
  const Expr below = gap(axis, -1);
  const Expr above = gap(axis, 1);
  return (outward_slope(f, axis, 1) * below - outward_slope(f, axis, -1) * above) / (below + above);
}

// What diffuses in through a cell's two faces, over its volume. The halves of neighbouring cells
// conduct in series, and a face of the solid's surface takes the cell's own coefficient.
Expr CentralDifferences::finite_volume_balance(const Expr& f, const Expr& coefficient,
                                               int axis) const {
  const Expr index = Expr::index(axis);
  Expr sum = 0;
  for (const int side : {-1, 1}) {
    const Expr next =
        select(shifted(solid_, axis, side), shifted(coefficient, axis, side), coefficient);
    const Expr weighted = width(axis, 0) * next + width(axis, side) * coefficient;
    const Expr on_face =
        coefficient.is(1)
            ? 1
            : select(weighted, 2 * gap(axis, side) * coefficient * next / weighted, 0);
    const Expr area = axis == 0 ? grid_.metric(grid_.face(0, index + (side > 0 ? 1 : 0))) : 1;
    sum = sum + area * on_face * outward_slope(f, axis, side);
  }
  if (axis > 0 || grid_.geometry == Geometry::kCartesian) return sum / width(axis, 0);
  const Expr volume = grid_.relative_measure(0, index) * grid_.spacing(0);
  return select(volume, sum / volume, 0);  // a ghost's centre may lie on the axis
}

Expr CentralDifferences::add_central(const Expr& sum, Op op, Operands& operands, int axis) {
  const bool is_uneven =
      grid_.grading[axis] || (axis == 0 && grid_.geometry != Geometry::kCartesian);
  const auto f = [&](int steps) { return at(operands, axis, steps); };
  if (op == Op::kFirstDerivative) {
    if (grid_.grading[axis]) return sum + graded_slope(operands.f, axis);
    return add(sum, weights_.slope, axis, 1, [&](int j) { return f(j) - f(-j); });
  }
  if (is_uneven || (op == Op::kDiffusion && !solid_.is_constant()))
    return sum + finite_volume_balance(operands.f, operands.coefficient, axis);
  // Each term is exactly 0 in a uniform field.
  if (op == Op::kSecondDerivative) {
    return add(sum, weights_.curvature, axis, 2,
               [&](int j) { return fma(-2, f(0), f(j) + f(-j)); });
  }
  if (operands.jumping) {
    const Expr above = wide_flux(op, operands, axis);
    return sum + (above - shifted(above, axis, -1)) / grid_.spacing(axis);
  }
  const Expr above = through(operands, axis);
  return add(sum, weights_.face_slope, axis, 1,
             [&](int j) { return shifted(above, axis, j - 1) - shifted(above, axis, -j); });
}

}  // namespace quench

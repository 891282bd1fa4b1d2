#include "solvers/operators/seams.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/formula/calculus.hpp"
#include "kernels/formula/operators.hpp"
#include "solvers/operators/coefficient_jumps.hpp"
#include "solvers/operators/rate_terms.hpp"

namespace quench {
namespace {

// A formula without fields at a share of the way along `axis`. The other coordinates and the time
// take values that are not round.
double sample_along(const Expr& expr, const Grid& grid, int axis, double share) {
  constexpr double kElsewhere = 0.382;
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
           if (node.is_constant() || !node.arguments().empty()) return std::nullopt;
           if (node.op() != Op::kCoordinate) return kElsewhere;
           const auto own = static_cast<int>(node.leaf().id);
           return grid.lower[own] + grid.length(own) * (own == axis ? share : kElsewhere);
         })(expr)
      .constant();
}

// `shape` has no fields, and none of the factors of time that could be 0 when it is sampled.
bool jumps_at_seam(const Expr& shape, const Grid& grid, int axis) {
  constexpr double kRounding = 1e-9;
  const auto at = [&](double share) { return sample_along(shape, grid, axis, share); };
  const double size = std::fabs(at(0.23) - at(0)) + std::fabs(at(0.59) - at(0));
  return std::fabs(at(1) - at(0)) > kRounding * (size + std::fabs(at(0)));
}

// Whether a formula has no fields, and goes on smoothly beyond the box.
bool is_smooth_shape(const Expr& node) {
  return !node.uses().data && node.uses().axes != 0 && !may_jump(node);
}

Expr slope_along(const Expr& expr, int axis) {
  return differential(expr, [axis](const Expr& leaf) {
    return leaf.op() == Op::kCoordinate && leaf.uses().axes == axis_bit(axis) ? 1 : 0;
  });
}

Expr derivative_of_ramp(const Expr& node, const Expr& ramp) {
  const Expr coefficient = node.op() == Op::kDiffusion ? node.arguments()[1] : 1;
  const bool is_symbolic = coefficient.uses().uniform_in_space() || is_smooth_shape(coefficient);
  Expr sum = 0;
  for (const int axis : axes_in(axes_of(node))) {
    const Expr flux = coefficient * slope_along(ramp, axis);
    if (node.op() == Op::kFirstDerivative) {
      sum = sum + flux;
    } else {
      sum = sum + (is_symbolic ? slope_along(flux, axis)
                               : Expr::apply_operator(Op::kFirstDerivative, axis_bit(axis), flux));
    }
  }
  return sum;
}

}  // namespace

RampSplit split_ramp(const Expr& argument, const Grid& grid, AxisSet axes) {
  RampSplit split;
  Expr shapes = 0;
  for (const ScaledTerm& term : uniformly_scaled_terms(argument)) {
    const bool is_shape = is_smooth_shape(term.node);
    Expr& sum = is_shape ? split.ramp : split.periodic;
    sum = sum + term.value();
    if (is_shape) shapes = shapes + (term.factor.is_constant() ? term.value() : term.node);
  }
  const auto jumps = [&](int axis) { return jumps_at_seam(shapes, grid, axis); };
  if (std::ranges::any_of(axes_in(axes & shapes.uses().axes), jumps)) return split;
  return {argument, 0};
}

Expr without_ramps(const Expr& expr, const Grid& grid, AxisSet periodic) {
  const auto separated = [&](const Expr& node) {
    if (!is_derivative(node.op())) return node;
    const std::span<const Expr> arguments = node.arguments();
    const auto [rest, ramp] = split_ramp(arguments.front(), grid, axes_of(node) & periodic);
    if (ramp.is(0)) return node;
    return Expr::apply_operator(node.op(), axes_of(node), rest, arguments.back()) +
           derivative_of_ramp(node, ramp);
  };
  return Rewriter([](const Expr& /*node*/) { return std::nullopt; }, separated)(expr);
}

bool has_scanned_ramp(const Expr& expr) {
  if (!expr.uses().members) return false;
  return std::ranges::any_of(formula::post_order({&expr, 1}), [](const Expr& node) {
    if (!is_derivative(node.op())) return false;
    return std::ranges::any_of(uniformly_scaled_terms(node.arguments().front()),
                               [](const ScaledTerm& term) {
                                 return is_smooth_shape(term.node) && term.value().uses().members;
                               });
  });
}

}  // namespace quench

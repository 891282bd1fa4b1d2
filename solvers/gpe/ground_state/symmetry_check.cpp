#include "solvers/gpe/ground_state/symmetry_check.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "kernels/formula/calculus.hpp"
#include "solvers/exec/kernel.hpp"
#include "solvers/gpe/core/convolution.hpp"

namespace quench::gpe {
namespace {

using Cause = std::optional<std::string>;

constexpr double kOddAngle = 1;  // no whole number of these makes a full turn

// The real and imaginary parts of H's coefficients that vary along any of the axes. An extra energy
// is taken at densities of the order of the mean, which differ between the components.
std::vector<Formula> parts_along(const Model& model, const Grid& grid, AxisSet axes) {
  const double volume = grid.length(0) * grid.length(1) * grid.length(2);
  std::vector<Expr> typical(model.components());
  for (int a = 0; a < model.components(); ++a) typical[a] = model.norms.total / volume * (3.1 + a);
  std::vector<Formula> parts;
  for (const auto& [value, origin] : model.coefficients()) {
    for (const Expr& part : {value.re, value.im}) {
      if ((part.uses().axes & axes) != 0) parts.push_back({at_densities(part, typical), origin});
    }
  }
  return parts;
}

// The origin of the first part whose `deviation` is anywhere more than rounding.
Cause first_deviating(Domain& domain, const std::vector<Formula>& parts, const Block& sample,
                      const std::function<Expr(const Expr&)>& deviation) {
  constexpr double kRounding = 1e-11;
  constexpr ResultName kDeviation{"deviation"};
  constexpr ResultName kSize{"size"};
  KernelSpec spec{"asymmetry"};
  for (Index i = 0; i < std::ssize(parts); ++i) {
    spec.reductions.push_back(max_of(kDeviation[i], deviation(real(parts[i]))));
    spec.reductions.push_back(max_of(kSize[i], abs(parts[i].value)));
  }
  const Results found = Kernel(domain, spec).run_on(sample, {}).results();
  for (Index i = 0; i < std::ssize(parts); ++i) {
    if (found[kDeviation[i]] > kRounding * found[kSize[i]]) return parts[i].origin;
  }
  return std::nullopt;
}

// The origin of a coupling between components whose labels differ.
Cause coupling_across(const Model& model, const std::function<int(int)>& label) {
  for (int a = 0; a < model.components(); ++a) {
    for (int b = 0; b < a; ++b) {
      if (label(a) != label(b) && !model.coupling[a][b].value.is(0))
        return model.coupling[a][b].origin;
    }
  }
  return std::nullopt;
}

// The size of the part of the dipoles' direction that lies along these axes.
double dipoles_along(const Model& model, AxisSet axes) {
  constexpr double kRounding = 1e-12;
  double size = 0;
  for (const int axis : axes_in(model.dipolar ? axes : 0))
    size = std::hypot(size, real(model.dipolar.value().direction[axis]).constant());
  return size > kRounding ? size : 0;
}

// The origin of the nonlocal symbol, if it changes when `move` moves the wave vector. The moved
// vector is made a hair longer and shorter, since a mode may lie exactly on a step.
Cause symbol_changing(Domain& domain, const Model& model, const Block& sample,
                      const std::function<void(std::array<Expr, kAxes>&)>& move) {
  constexpr double kHair = 1e-13;
  if (!model.has_nonlocal()) return std::nullopt;
  const WaveVector modes = Convolution(domain.grid(), 0).modes();
  const auto moved = [&](double stretch) {
    WaveVector other = modes;
    move(other.k);
    for (Expr& k : other.k) k = k * stretch;
    return other.value_of(model.nonlocal.value).re;
  };
  const Expr shorter = moved(1 - kHair);
  const Expr longer = moved(1 + kHair);
  return first_deviating(domain, {{modes.value_of(model.nonlocal.value), model.nonlocal.origin}},
                         sample, [&](const Expr& part) {
                           return max(part - max(shorter, longer), min(shorter, longer) - part);
                         });
}

Cause motion_along(const Model& model, AxisSet axes) {
  for (const int axis : axes_in(axes)) {
    const Formula& velocity = model.frame_velocity[axis];
    if (!velocity.value.is(0))
      return fmt::format("{} moves the frame along {}", velocity.origin, kAxisNames[axis]);
  }
  return std::nullopt;
}

Cause broken_parity(Domain& domain, const Model& model, AxisSet axes, int odd,
                    const Block& sample) {
  const Grid& grid = domain.grid();
  const auto is_odd = [odd](int a) { return odd >> a & 1; };
  if (!model.rotation.value.is(0) && (axes & (axis_bit(0) | axis_bit(1))) != 0)
    return model.rotation.origin + " has a sense, which a reflection reverses";
  if (Cause cause = motion_along(model, axes)) return cause;
  if (dipoles_along(model, axes) > 0 &&
      dipoles_along(model, first_axes(grid.dimensions) & ~axes) > 0)
    return model.dipolar.value().origin + " has a direction that is tilted to the mirror";
  const auto mirror = [axes](std::array<Expr, kAxes>& k) {
    for (const int axis : axes_in(axes)) k[axis] = -k[axis];
  };
  if (const Cause origin = symbol_changing(domain, model, sample, mirror))
    return *origin + " is not symmetric about the mirror";
  if (const Cause origin = coupling_across(model, is_odd))
    return *origin + " couples an odd component to an even one";
  if (!model.spin_exchange.value.is(0) && is_odd(0) != is_odd(2))
    return model.spin_exchange.origin + " couples an odd component to an even one";

  Rewriter locate = grid.locator();
  Rewriter reflect([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kIndex || (node.uses().axes & axes) == 0) return std::nullopt;
    return static_cast<double>(grid.points.at(node.leaf().id) - 1) - node;
  });
  const Cause origin = first_deviating(
      domain, parts_along(model, grid, axes), sample,
      [&](const Expr& part) { return abs(Value(reflect(locate(part)) - locate(part))); });
  if (!origin) return std::nullopt;
  std::vector<std::string> middle;
  for (const int axis : axes_in(axes))
    middle.push_back(
        fmt::format("{} = {:g}", kAxisNames[axis], (grid.lower[axis] + grid.upper[axis]) / 2));
  return fmt::format("{} is not symmetric about the middle of the box, {}", *origin,
                     fmt::join(middle, ", "));
}

// How far a formula lies from its values after a turn, within the largest circle that fits the box.
// Those values are taken just inside and just outside, since a point may lie exactly on a step.
Expr change_under_turn(const Expr& part, const Grid& grid) {
  constexpr double kHair = 1e-13;
  if (depends_on(part,
                 [](const Expr& leaf) { return leaf.op() == Op::kIndex && leaf.leaf().id < 2; })) {
    return abs(Value(part));  // it is known only at the grid's points
  }
  const std::array centre = winding_centre(grid);
  const Value offset = from_winding_centre(grid);
  const auto turned = [&](double stretch) {
    const Value to = offset * Value(stretch * std::cos(kOddAngle), stretch * std::sin(kOddAngle));
    return Rewriter([&](const Expr& node) -> std::optional<Expr> {
      if (node.op() != Op::kCoordinate || node.leaf().id == 2) return std::nullopt;
      return (node.leaf().id == 0 ? to.re : to.im) + centre.at(node.leaf().id);
    })(part);
  };
  const Expr inside = turned(1 - kHair);
  const Expr outside = turned(1 + kHair);
  const double radius = std::min({centre[0] - grid.lower[0], grid.upper[0] - centre[0],
                                  centre[1] - grid.lower[1], grid.upper[1] - centre[1]});
  return select(less(abs_squared(offset), radius * radius),
                max(part - max(inside, outside), min(inside, outside) - part), 0);
}

// Whether any term might bind a cloud without a trap.
bool may_attract(const Model& model) {
  const auto has_negative = [](const std::vector<Formula>& row) {
    return std::ranges::any_of(row, [](const Formula& g) { return !less(real(g), 0).is(0); });
  };
  return std::ranges::any_of(model.g, has_negative) || model.has_long_range() ||
         !model.extra_energy.value.is(0);
}

Cause broken_winding(Domain& domain, const Model& model, std::span<const int> winding,
                     const Block& sample) {
  const Grid& grid = domain.grid();
  const AxisSet plane = axis_bit(0) | axis_bit(1);
  const auto [x, y] = winding_centre(grid);
  if (!model.rotation.value.is(0) && (x != 0 || y != 0))
    return model.rotation.origin + " is about the z axis, which misses the box";
  if (Cause cause = motion_along(model, kAxisSets - 1)) return cause;
  if (dipoles_along(model, plane) > 0)
    return model.dipolar.value().origin + " has a direction other than z";
  const auto turn = [](std::array<Expr, kAxes>& k) {
    const Value turned = Value(k[0], k[1]) * Value(std::cos(kOddAngle), std::sin(kOddAngle));
    k = {turned.re, turned.im, k[2]};
  };
  if (const Cause origin = symbol_changing(domain, model, sample, turn))
    return *origin + " is not round in kx and ky";
  if (const Cause origin = coupling_across(model, [&](int a) { return winding[a]; }))
    return *origin + " couples components of different windings";
  if (!model.spin_exchange.value.is(0) && winding[0] + winding[2] != 2 * winding[1])
    return model.spin_exchange.origin + " couples components of different windings";
  for (const std::vector<Formula>& row : model.coupling) {
    for (const Formula& entry : row) {
      if (!entry.value.im.is(0)) return entry.origin + " is complex, so it would bend the phase";
    }
  }

  const std::vector<Formula> parts = parts_along(model, grid, plane);
  if (parts.empty() && !may_attract(model))
    return "no trap keeps the gas from filling the box, which is not round";
  const Cause origin = first_deviating(
      domain, parts, sample, [&](const Expr& part) { return change_under_turn(part, grid); });
  if (!origin) return std::nullopt;
  return fmt::format("{} is not round about x = {:g}, y = {:g}", *origin, x, y);
}

}  // namespace

std::optional<std::string> find_broken_symmetry(Domain& domain, const Model& model,
                                                const Symmetry& symmetry, const Block& sample) {
  for (AxisSet axes = 1; axes < kAxisSets; ++axes) {
    if (symmetry.odd[axes] == Symmetry::kFree) continue;
    if (Cause cause = broken_parity(domain, model, axes, symmetry.odd[axes], sample)) return cause;
  }
  if (!symmetry.has_winding) return std::nullopt;
  return broken_winding(domain, model, symmetry.winding, sample);
}

}  // namespace quench::gpe

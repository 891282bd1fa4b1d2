#include "solvers/gpe/core/symmetry.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <numbers>
#include <ranges>

#include "solvers/exec/spectral_pipeline.hpp"

namespace quench::gpe {
namespace {

// One word if the components agree, and otherwise a list of them.
std::string for_components(const std::vector<std::string>& words) {
  if (std::ranges::count(words, words.front()) == std::ssize(words)) return words.front();
  return fmt::format("({})", fmt::join(words, ", "));
}

}  // namespace

AxisSet Symmetry::reflected_axes() const {
  AxisSet all = 0;
  for (AxisSet axes = 1; axes < kAxisSets; ++axes) all |= odd[axes] == kFree ? 0 : axes;
  return all;
}

bool Symmetry::allows(int component, AxisSet odd_axes) const {
  for (AxisSet axes = 1; axes < kAxisSets; ++axes) {
    const int sign_changes = std::popcount(static_cast<unsigned>(axes & odd_axes));
    if (odd[axes] != kFree && sign_changes % 2 != (odd[axes] >> component & 1)) return false;
  }
  return true;
}

std::string Symmetry::describe(int components) const {
  std::vector<std::string> parts;
  std::vector<std::string> words(components);
  if (has_winding) {
    for (int a = 0; a < components; ++a) words[a] = std::to_string(winding[a]);
    parts.push_back("winding " + for_components(words));
  }
  for (AxisSet axes = 1; axes < kAxisSets; ++axes) {
    if (odd[axes] == kFree) continue;
    for (int a = 0; a < components; ++a) words[a] = (odd[axes] >> a & 1) != 0 ? "odd" : "even";
    std::vector<std::string> names;
    for (const int axis : axes_in(axes)) names.emplace_back(kAxisNames[axis]);
    parts.push_back(fmt::format("{} parity in {}{}", for_components(words),
                                fmt::join(names, " and "), names.size() > 1 ? " together" : ""));
  }
  return fmt::format("{}", fmt::join(parts, " and "));
}

std::array<double, 2> winding_centre(const Grid& grid) {
  if (std::max(grid.lower[0], grid.lower[1]) < 0 && std::min(grid.upper[0], grid.upper[1]) > 0)
    return {0, 0};
  return {(grid.lower[0] + grid.upper[0]) / 2, (grid.lower[1] + grid.upper[1]) / 2};
}

Value from_winding_centre(const Grid& grid) {
  const auto [x, y] = winding_centre(grid);
  return {Expr::coordinate(0) - x, Expr::coordinate(1) - y};
}

Value winding_phase(const Grid& grid, const Expr& m) {
  const double near = 1e-3 * std::min(grid.spacing(0), grid.spacing(1));
  const Value offset = from_winding_centre(grid);
  return select(less(abs_squared(offset), near * near), Value(equal(m, 0), 0),
                unit_phase(m * std::numbers::inv_pi * arg(offset)));
}

Value with_winding(const Symmetry& symmetry, int component, const Grid& grid, const Value& value) {
  if (!symmetry.has_winding) return value;
  const Value phase = winding_phase(grid, symmetry.winding[component]);
  return phase * real_dot(phase, value);
}

Expr odd_axes_of_mode(AxisSet axes) {
  Expr set = 0;
  for (const int axis : axes_in(axes))
    set = set + static_cast<double>(axis_bit(axis)) * Expr::apply(Op::kMod, Expr::index(axis), 2);
  return set;
}

// The sine modes of a line are even and odd by turns, and they are complete whatever its boundary.
// So no point has to meet its mirror image, which another rank may hold.
void keep_parities(SpectralPipeline& pipeline, const Symmetry& symmetry, int component,
                   const Grid& grid) {
  const AxisSet reflected = symmetry.reflected_axes();
  const Expr of_mode = odd_axes_of_mode(reflected);
  Expr factor = 0;
  for (AxisSet odd_axes = 0; odd_axes < kAxisSets; ++odd_axes) {
    if ((odd_axes & ~reflected) == 0 && symmetry.allows(component, odd_axes))
      factor = factor + equal(of_mode, odd_axes);
  }
  const std::vector<int> axes = axes_in(reflected);
  for (const int axis : axes) {
    pipeline.forward(axis, Basis::kSine);
    factor = factor * (1 / static_cast<double>(grid.points[axis]));
  }
  pipeline.multiply({factor});
  for (const int axis : std::views::reverse(axes)) pipeline.inverse(axis, Basis::kSine);
}

}  // namespace quench::gpe

#include "solvers/interpolation.hpp"

#include <algorithm>
#include <cmath>

namespace quench {

using formula::Expr;
using formula::Op;

PointwiseSpec Interpolation::pointwise(const Domain& domain) const {
  PointwiseSpec spec = domain.pointwise();
  if (tables != nullptr) tables->declare(spec.arrays);
  return spec;
}

std::vector<View> Interpolation::Inputs::on(const Block& part) const {
  std::vector<View> views = arrays;
  for (View& view : views) view = view.narrowed(block, part);
  return views;
}

std::vector<double> Interpolation::lagrange(double index, Index first, Index nodes) {
  std::vector<double> all(nodes, 1);
  for (Index i = 0; i < nodes; ++i) {
    for (Index j = 0; j < nodes; ++j) {
      if (j != i)
        all[i] *= (index - static_cast<double>(first) - static_cast<double>(j)) /
                  static_cast<double>(i - j);
    }
  }
  return all;
}

Interpolation::Inputs Interpolation::inputs(Domain& domain, const State& state) const {
  const Layout layout = state.fields.front()->layout;
  std::vector<View> arrays = state.views(domain, layout);
  for (std::size_t slot = 0; slot < fields.size(); ++slot) {
    if (fields[slot] != nullptr) arrays[slot] = domain.view(*fields[slot]);
  }
  if (tables != nullptr) std::ranges::copy(tables->views(layout), std::back_inserter(arrays));
  return {domain.block(layout), std::move(arrays)};
}

Expr placed_at(const Expr& formula, const Grid& grid, AxisSet axes,
               const std::array<double, kAxes>& position) {
  return formula::Rewriter([&](const Expr& node) -> std::optional<Expr> {
    const auto axis = static_cast<int>(node.leaf().id);
    if (node.op() != Op::kCoordinate && node.op() != Op::kIndex) return std::nullopt;
    if (!(axes & axis_bit(axis))) return node;
    if (node.op() == Op::kCoordinate) return position.at(axis);
    return std::clamp(std::round(grid.index_of(axis, position.at(axis))), 0.0,
                      static_cast<double>(grid.points.at(axis) - 1));
  })(formula);
}

}  // namespace quench

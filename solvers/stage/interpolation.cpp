#include "solvers/stage/interpolation.hpp"

#include <algorithm>
#include <cmath>

namespace quench {

using formula::Expr;
using formula::Op;

namespace {

// The points around `index` along an axis, with their Lagrange weights. Beyond a wall they are the
// mirror images.
std::map<Index, double> nodes_around(double index, Index nodes, Index points, Boundary boundary) {
  Index node = static_cast<Index>(std::floor(index)) + 1 - nodes / 2;
  const Index period = boundary == Boundary::kPeriodic ? points : 2 * points;
  std::map<Index, double> weights;
  for (const double weight : Interpolation::lagrange(index, node, nodes)) {
    const Index point = (node++ % period + period) % period;
    weights[point < points ? point : period - 1 - point] += weight;
  }
  return weights;
}

// An array between its points, given its lookup at the nearest one. That value stands where a
// neighbour is missing.
Expr interpolated(const Expr& nearest, const Stage& stage, AxisSet axes,
                  const std::array<double, kAxes>& position, Index nodes) {
  struct Term {
    std::array<Expr, kAxes> cell;
    double weight;
  };
  const std::shared_ptr<const formula::LookupTable>& table = nearest.leaf().table;
  const std::span<const Expr> cell = nearest.arguments();
  std::vector<Term> terms{{{cell[0], cell[1], cell[2]}, 1}};
  for (int axis = 0; axis < kAxes; ++axis) {
    if (!(axes & axis_bit(axis)) || table->shape[axis] == 1) continue;
    std::vector<Term> wider;
    for (const auto& [point, weight] :
         nodes_around(stage.grid.index_of(axis, position[axis]), nodes, table->shape[axis],
                      stage.boundaries[axis])) {
      for (Term term : terms) {
        term.cell[axis] = static_cast<double>(point);
        term.weight *= weight;
        wider.push_back(term);
      }
    }
    terms = std::move(wider);
  }
  // As a change from the nearest value, so that a plateau keeps its value exactly.
  Expr change = 0;
  for (const auto& [at, weight] : terms)
    change = change + weight * (Expr::lookup(table, at[0], at[1], at[2]) - nearest);
  return nearest + select(non_finite(change), 0, change);
}

}  // namespace

PointwiseSpec Interpolation::pointwise(const Domain& domain) const {
  PointwiseSpec spec = domain.pointwise();
  if (cache != nullptr) cache->declare(spec.arrays);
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
  if (cache != nullptr) std::ranges::copy(cache->views(layout), std::back_inserter(arrays));
  return {domain.block(layout), std::move(arrays)};
}

Expr placed_at(const Expr& formula, const Stage& stage, AxisSet axes,
               const std::array<double, kAxes>& position, Index nodes) {
  formula::Rewriter at_nearest_point([&](const Expr& node) -> std::optional<Expr> {
    const auto axis = static_cast<int>(node.leaf().id);
    if (node.op() != Op::kCoordinate && node.op() != Op::kIndex) return std::nullopt;
    if (!(axes & axis_bit(axis))) return node;
    if (node.op() == Op::kCoordinate) return position.at(axis);
    return std::clamp(std::round(stage.grid.index_of(axis, position.at(axis))), 0.0,
                      static_cast<double>(stage.grid.points.at(axis) - 1));
  });
  const Expr with_arrays = formula::Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kLookup || !node.leaf().table->samples_field) return std::nullopt;
    return interpolated(node, stage, axes, position, nodes);
  })(formula);
  return at_nearest_point(with_arrays);
}

}  // namespace quench

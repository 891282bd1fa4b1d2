#include "solvers/stage/interpolation.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/stage/grid_nodes.hpp"

namespace quench {

namespace {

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
    std::map<Index, double> weights;
    for (const LagrangeNode& node :
         nodes_on_grid(stage.grid, axis, stage.grid.index_of(axis, position[axis]), nodes,
                       stage.boundaries[axis]))
      weights[node.point] += node.weight;
    std::vector<Term> wider;
    for (const auto& [point, weight] : weights) {
      for (Term term : terms) {
        term.cell[axis] = static_cast<double>(point);
        term.weight *= weight;
        wider.push_back(term);
      }
    }
    terms = std::move(wider);
  }
  // The sum is taken as a change from the nearest value, so that a plateau keeps its value exactly.
  Expr change = 0;
  for (const auto& [at, weight] : terms)
    change = change + weight * (Expr::lookup(table, at[0], at[1], at[2]) - nearest);
  return nearest + select(non_finite(change), 0, change);
}

double cell_holding(const Grid& grid, int axis, double position) {
  double cell = std::round(grid.index_of(axis, position));
  if (grid.grading[axis]) {
    const std::vector<double>& faces = grid.grading[axis].faces();
    cell = static_cast<double>(std::ranges::upper_bound(faces, position) - faces.begin() - 1);
  }
  return std::clamp(cell, 0.0, static_cast<double>(grid.points[axis] - 1));
}

}  // namespace

std::vector<LagrangeNode> lagrange_nodes(double index, Index count, Index points, Boundary boundary,
                                         AtWall at_wall) {
  Index first = static_cast<Index>(std::floor(index)) + 1 - count / 2;
  if (boundary == Boundary::kWall && at_wall == AtWall::kStayInside) {
    count = std::min(count, points);
    first = std::clamp(first, Index{0}, points - count);
  }
  const Index period = boundary == Boundary::kWall ? 2 * points : points;
  std::vector<LagrangeNode> nodes;
  for (Index i = 0; i < count; ++i) {
    double weight = 1;
    for (Index j = 0; j < count; ++j) {
      if (j != i)
        weight *= (index - static_cast<double>(first) - static_cast<double>(j)) /
                  static_cast<double>(i - j);
    }
    const Index point = ((first + i) % period + period) % period;
    const int side = first + i < 0 ? -1 : 1;
    nodes.push_back(point < points ? LagrangeNode{point, weight, 0}
                                   : LagrangeNode{period - 1 - point, weight, side});
  }
  return nodes;
}

Expr placed_at(const Expr& formula, const Stage& stage, AxisSet axes,
               const std::array<double, kAxes>& position, Index nodes) {
  Rewriter at_nearest_point([&](const Expr& node) -> std::optional<Expr> {
    const auto axis = static_cast<int>(node.leaf().id);
    if (node.op() != Op::kCoordinate && node.op() != Op::kIndex) return std::nullopt;
    if (!(axes & axis_bit(axis))) return node;
    if (node.op() == Op::kCoordinate) return position.at(axis);
    return cell_holding(stage.grid, axis, position.at(axis));
  });
  const Expr with_arrays = Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kLookup || !node.leaf().table->samples_field) return std::nullopt;
    return interpolated(node, stage, axes, position, nodes);
  })(formula);
  return at_nearest_point(with_arrays);
}

}  // namespace quench

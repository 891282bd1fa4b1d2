#include "solvers/averaging/moving_means.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/formula/piecewise_linear.hpp"
#include "solvers/averaging/quadrature.hpp"
#include "solvers/averaging/separation.hpp"

namespace quench {

namespace {

bool is_moving_edge(const Expr& node) {
  return (node.op() == Op::kLess || node.op() == Op::kLessEqual) && node.uses().axes != 0;
}

bool has_moving_edge(const Expr& formula) {
  // A tape leaves out the comparisons by which a table finds its row.
  return std::ranges::any_of(formula::Tape({&formula, 1}).entries, is_moving_edge,
                             &formula::Tape::Entry::node);
}

// Each comparison becomes the share of a box of these widths in which it holds. That is exact for
// an edge along the grid, and of second order for any other.
Expr with_ramps(const Expr& formula, const std::array<Expr, kAxes>& widths) {
  const auto ramp = [&](const Expr& node) -> std::optional<Expr> {
    if (formula::as_table_call(node)) return node;
    if (!is_moving_edge(node)) return std::nullopt;
    const Expr level = node.arguments()[1] - node.arguments()[0];
    Expr squares = 0;
    for (const int axis : axes_in(level.uses().axes)) {
      squares = squares + square(formula::differential(level, [&](const Expr& leaf) {
                  return leaf.op() == Op::kCoordinate && leaf.uses().axes == axis_bit(axis)
                             ? widths[axis]
                             : 0;
                }));
    }
    const Expr share = 0.5 + level / Expr::apply(Op::kSqrt, squares);
    return select(non_finite(share), node, clamp(share, 0, 1));
  };
  return Rewriter(ramp)(as_arithmetic(formula, [](const Expr& node) {
    return formula::as_table_call(node) || !has_moving_edge(node);
  }));
}

// A dozen times at which the feature is in the box. Their irrational spacing keeps them from
// finding it at the same place in a cell.
std::vector<Clock> times_in_view(const Expr& formula, const CellBoxes& cells, const Stage& stage) {
  constexpr int kCandidates = 512;
  constexpr std::size_t kTimes = 12;
  const Box box = cells.box_of(cells.grid().whole());
  Bounds bounds(formula);
  if (!formula.uses().scalars) return {stage.clock_at(0)};
  std::vector<std::pair<Clock, double>> candidates;
  double largest = 0;
  for (int i = 0; i < kCandidates; ++i) {
    const double elapsed = std::fmod(i * std::numbers::phi, 1) * stage.duration;
    const Clock clock{stage.start + elapsed, elapsed};
    const double magnitude = bounds([&](const Expr& leaf) {
                               if (leaf.op() == Op::kCoordinate) return box[leaf.leaf().id];
                               return Interval::point(kTime.is(leaf) ? clock.time : elapsed);
                             }).range.magnitude();
    candidates.emplace_back(clock, magnitude);
    if (std::isfinite(magnitude)) largest = std::max(largest, magnitude);
  }
  std::vector<Clock> times;
  for (const auto& [clock, magnitude] : candidates) {
    if (magnitude >= largest / 2 && times.size() < kTimes) times.push_back(clock);
  }
  return times;
}

// The integrals that a formula of the cell's centre and index gives to those cells.
std::vector<double> integrals_by(formula::PointValues& rule, const VaryingCells& varying,
                                 AxisSet axes, const CellBoxes& cells, const Clock& clock) {
  std::vector<double> integrals;
  for (const Index3& cell : varying.cells) {
    Box box = cells.box_of(cell);
    for (const int axis : axes_in(kAllAxes & ~axes))
      box[axis] = {cells.grid().lower[axis], cells.grid().upper[axis]};
    const Point centre = centre_of(box);
    integrals.push_back(cells.measure(box) * rule([&](const Expr& leaf) {
                          if (leaf.op() == Op::kCoordinate) return centre[leaf.leaf().id];
                          if (leaf.op() == Op::kIndex)
                            return static_cast<double>(cell[leaf.leaf().id]);
                          return kTime.is(leaf) ? clock.time : clock.stage_time;
                        }));
  }
  return integrals;
}

}  // namespace

std::optional<MovingMean> MovingMean::fit(const Expr& formula, const Expr& typical,
                                          const CellBoxes& cells, const Stage& stage) {
  constexpr Index kMostCells = 4000;
  constexpr double kRefinement = 1.25;
  // Smooth laws of position and the fields are common, and should keep their kernels on coarse
  // grids.
  const double tolerance = formula.uses().data ? 0.02 : 2e-3;
  const AxisSet axes = typical.uses().axes;
  std::vector<std::pair<Clock, VaryingCells>> samples;
  double scale = 0;
  for (const Clock& clock : times_in_view(typical, cells, stage)) {
    const Expr now = frozen(typical, clock);
    if (now.uses().axes != axes) continue;
    const VaryingCells& varying =
        samples.emplace_back(clock, Quadrature(1, now, cells).varying_cells(kMostCells)).second;
    scale = std::max(scale, varying.absolute_total + varying.elsewhere);
  }

  MovingMean fitted(typical, cells.grid());
  fitted.has_ramps_ = has_moving_edge(typical);
  const auto finds_totals = [&](double within) {
    formula::PointValues rule(fitted.mean());
    const bool agrees = std::ranges::all_of(samples, [&](const auto& sample) {
      const auto& [clock, varying] = sample;
      return varying.agree_with(integrals_by(rule, varying, axes, cells, clock), scale, within);
    });
    if (agrees) fitted.formula_ = formula;
    return agrees;
  };
  if (finds_totals(tolerance)) return fitted;
  double width = 0;
  for (const int axis : axes_in(axes)) width = std::max(width, cells.grid().spacing(axis));
  while (true) {
    width /= kRefinement;
    const Index3 before = fitted.counts_;
    for (const int axis : axes_in(axes))
      fitted.counts_[axis] = static_cast<Index>(std::ceil(cells.grid().spacing(axis) / width));
    if (Block{.count = fitted.counts_}.points() > kMostLatticePoints) return std::nullopt;
    if (fitted.counts_ != before && finds_totals(2e-3)) return fitted;
  }
}

Expr MovingMean::mean(const std::array<Expr, kAxes>& extent) const {
  if (!averages()) return formula_;
  std::array<Expr, kAxes> widths;
  std::array<std::vector<Expr>, kAxes> positions;
  for (int axis = 0; axis < kAxes; ++axis) {
    const auto count = static_cast<double>(counts_[axis]);
    widths[axis] = grid_.width(axis, Expr::index(axis)) * extent[axis] / count;
    for (Index i = 0; i < counts_[axis]; ++i)
      positions[axis].push_back(Expr::coordinate(axis) +
                                (static_cast<double>(i) - (count - 1) / 2) * widths[axis]);
  }
  const Expr smooth = has_ramps_ ? with_ramps(formula_, widths) : formula_;
  const bool is_radial = counts_[0] > 1;
  Expr sum = 0;
  Expr weights = 0;
  for_each_cell({.count = counts_}, [&](const Index3& node) {
    const Expr weight = is_radial ? grid_.metric(positions[0][node[0]]) : 1;
    weights = weights + weight;
    sum = sum + weight * Rewriter([&](const Expr& part) -> std::optional<Expr> {
                  if (part.op() != Op::kCoordinate) return std::nullopt;
                  return positions[part.leaf().id][node[part.leaf().id]];
                })(smooth);
  });
  return sum * (1 / weights);
}

}  // namespace quench

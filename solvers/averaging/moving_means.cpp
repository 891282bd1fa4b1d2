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

// The greatest magnitude that a formula may have in the box at some time.
class Magnitudes {
 public:
  Magnitudes(const Expr& formula, const CellBoxes& cells)
      : bounds_(formula), box_(cells.box_of(cells.grid().whole())) {}

  double at(const Clock& clock) {
    return bounds_([&](const Expr& leaf) {
             if (leaf.op() == Op::kCoordinate) return box_[leaf.leaf().id];
             return Interval::point(kTime.is(leaf) ? clock.time : clock.stage_time);
           })
        .range.magnitude();
  }

 private:
  Bounds bounds_;
  Box box_;
};

// Times at which the feature is in the box. Their irrational spacing keeps them from finding it at
// the same place in a cell.
std::vector<Clock> times_in_view(const Expr& formula, const CellBoxes& cells, const Stage& stage) {
  constexpr int kCandidates = 512;
  if (!formula.uses().scalars) return {stage.clock_at(0)};
  Magnitudes magnitudes(formula, cells);
  std::vector<Clock> times;
  double largest = 0;
  for (int i = 0; i < kCandidates; ++i) {
    const double elapsed = std::fmod(i * std::numbers::phi, 1) * stage.duration;
    const double magnitude = magnitudes.at(times.emplace_back(stage.start + elapsed, elapsed));
    if (std::isfinite(magnitude)) largest = std::max(largest, magnitude);
  }
  std::erase_if(times, [&](const Clock& clock) { return !(magnitudes.at(clock) >= largest / 2); });
  return times;
}

// A few of those times at which the feature is far steeper than usual, as a beam is in its focus.
std::vector<Clock> times_in_focus(const Expr& formula, const CellBoxes& cells,
                                  std::vector<Clock> times) {
  constexpr double kFarSteeper = 2.5;
  const auto along_diagonal = [](const Expr& leaf) { return leaf.op() == Op::kCoordinate ? 1 : 0; };
  Magnitudes slopes(formula::differential(formula, along_diagonal), cells);
  std::vector<std::pair<double, std::size_t>> ranked;
  for (std::size_t i = 0; i < times.size(); ++i) {
    if (const double slope = slopes.at(times[i]); std::isfinite(slope))
      ranked.emplace_back(slope, i);
  }
  std::ranges::sort(ranked, std::greater());
  std::vector<Clock> found;
  for (std::size_t rank = 1; rank < ranked.size(); rank *= 3) {
    if (ranked[rank].first > kFarSteeper * ranked[ranked.size() / 2].first)
      found.push_back(times[ranked[rank].second]);
  }
  return found;
}

// A time at which a lattice must find the formula's integrals, to within a share of `scale`.
struct Sample {
  Clock clock;
  VaryingCells varying;
  double scale;
};

// A feature that leaves the box is judged beside its largest total, and one in focus beside the
// total that would give as much power at its amplitude.
std::vector<Sample> samples_of(const Expr& formula, const Expr& amplitude, const CellBoxes& cells,
                               const Stage& stage) {
  constexpr Index kMostCells = 4000;
  constexpr std::size_t kUsualTimes = 12;
  std::vector<Sample> samples;
  const auto add = [&](const Clock& clock) {
    const Expr now = frozen(formula, clock);
    if (now.uses().axes != formula.uses().axes) return;
    VaryingCells varying = Quadrature(1, now, cells).varying_cells(kMostCells);
    const double total = varying.absolute_total + varying.elsewhere;
    samples.push_back({clock, std::move(varying), total});
  };
  const std::vector<Clock> times = times_in_view(formula, cells, stage);
  std::ranges::for_each(std::span(times).first(std::min(times.size(), kUsualTimes)), add);
  Magnitudes amplitudes(amplitude, cells);
  double most_total = 0;
  double most_power = 0;
  for (const Sample& sample : samples) {
    most_total = std::max(most_total, sample.scale);
    most_power = std::max(most_power, sample.scale * amplitudes.at(sample.clock));
  }
  for (Sample& sample : samples) sample.scale = most_total;
  const std::size_t usual = samples.size();
  std::ranges::for_each(times_in_focus(formula, cells, times), add);
  for (Sample& sample : std::span(samples).subspan(usual))
    sample.scale =
        std::max(sample.scale, std::min(most_total, most_power / amplitudes.at(sample.clock)));
  return samples;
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
                                          const Expr& amplitude, const CellBoxes& cells,
                                          const Stage& stage) {
  constexpr double kRefinement = 1.25;
  // Smooth laws of position and the fields are common, and should keep their kernels on coarse
  // grids.
  const double tolerance = formula.uses().data ? 0.02 : 2e-3;
  const AxisSet axes = typical.uses().axes;
  const std::vector<Sample> samples = samples_of(typical, amplitude, cells, stage);

  MovingMean fitted(typical, cells.grid());
  fitted.has_ramps_ = has_moving_edge(typical);
  const auto finds_totals = [&](double within) {
    formula::PointValues rule(fitted.mean());
    const bool agrees = std::ranges::all_of(samples, [&](const auto& sample) {
      const auto& [clock, varying, scale] = sample;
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

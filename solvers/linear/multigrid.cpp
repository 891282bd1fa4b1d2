#include "solvers/linear/multigrid.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/formula/neighbours.hpp"

namespace quench {

using formula::Expr;
using formula::Offset;

namespace {

constexpr Index kMostCoarsestCells = 128;
constexpr int kSweeps = 3;  // on the way down, and again on the way up

// They damp the eigenvalues of A / diagonal from 1/4 to 2, which the next level cannot see.
double chebyshev_weight(int sweep) {
  constexpr double kLowest = 0.25;
  constexpr double kHighest = 2;
  const double node = std::cos(std::numbers::pi * (sweep + 0.5) / kSweeps);
  return 2 / (kHighest + kLowest + (kHighest - kLowest) * node);
}

Expr of_other_level(int array) { return MultigridLevel::load(MultigridLevel::kArrays + array); }

// The sum of term(offset) over the fine cells of a coarse one, along `axes`. The first scalars are
// the fine counts, because the last coarse cell of an odd count has only one.
Expr sum_of_children(AxisSet axes, const std::function<Expr(const Offset&)>& term) {
  Expr sum = 0;
  for (AxisSet seconds = 0; seconds <= axes; ++seconds) {
    if ((seconds & ~axes) != 0) continue;
    Offset offset{};
    Expr exists = 1;
    for (int axis = 0; axis < kAxes; ++axis) {
      if (!(seconds & axis_bit(axis))) continue;
      offset[axis] = 1;
      exists = exists * less(2 * Expr::index(axis) + 1, Expr::scalar(axis));
    }
    sum = sum + select(exists, term(offset), 0);
  }
  return sum;
}

Expr sum_of_children(AxisSet axes, int array) {
  return sum_of_children(
      axes, [&](const Offset& child) { return shifted(of_other_level(array), child); });
}

// A coarse centre lies half a fine cell further from a face. In series with the conduction across
// that, a fixed temperature's anchor halves and a weak one stays as it is.
Expr sink_slope_from_coarse_centre(const Offset& child, AxisSet halved) {
  Expr conduction = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    // Of the first two faces: the third may lie beyond the halo.
    for (Offset face = child; const int step : {0, 1}) {
      face[axis] = step;
      if (halved & axis_bit(axis))
        conduction = max(conduction, 2 * shifted(of_other_level(axis), face));
    }
  }
  const Expr sink_slope = shifted(of_other_level(MultigridLevel::kSinkSlope), child);
  return select(conduction, sink_slope * (conduction / (sink_slope + conduction)), sink_slope);
}

std::vector<double> as_scalars(const Index3& count) { return {count.begin(), count.end()}; }

MultigridLevel::Counts finest_counts(const Decomposition& split) {
  MultigridLevel::Counts counts;
  Index stride = 1;
  for (int axis = 0; axis < kAxes; stride *= split.process_grid()[axis++]) {
    for (Index place = 0; place < split.process_grid()[axis]; ++place) {
      counts[axis].push_back(
          split.block(Layout::kPrimary, static_cast<int>(place * stride)).count[axis]);
    }
  }
  return counts;
}

MultigridLevel::Counts halve(MultigridLevel::Counts counts, AxisSet axes) {
  for (int axis = 0; axis < kAxes; ++axis) {
    for (Index& count : counts[axis]) count = axes & axis_bit(axis) ? ceil_div(count, 2) : count;
  }
  return counts;
}

// The smoother leaves the error smooth only along the axes that conduct about as well as the best.
AxisSet strongest_axes(std::span<const double> strengths, const Index3& counts) {
  double best = std::numeric_limits<double>::lowest();
  for (int axis = 0; axis < kAxes; ++axis) {
    if (counts[axis] > 1) best = std::max(best, strengths[axis]);
  }
  AxisSet axes = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (counts[axis] > 1 && !(strengths[axis] < std::min(best, best / 2))) axes |= axis_bit(axis);
  }
  return axes;
}

}  // namespace

Multigrid::Multigrid(Domain& domain, HaloExchange& halos)
    : domain_(domain), halos_(halos), coarsest_(domain) {
  const auto storing = [&](int array, const Expr& value) {
    PointwiseSpec spec = MultigridLevel::spec(domain);
    spec.outputs = {{array, value}};
    return domain.backend().prepare(spec);
  };
  // A cell that nothing couples keeps 0.
  const Expr diagonal = MultigridLevel::diagonal(domain.grid());
  const Expr gain = Expr::scalar(0) / diagonal;
  const Expr x = MultigridLevel::load(MultigridLevel::kSolution);
  const Expr rhs = MultigridLevel::load(MultigridLevel::kRhs);
  const Expr residual = rhs - MultigridLevel::product(domain.grid(), x);
  first_smoothing_ = storing(MultigridLevel::kSolution, select(diagonal, gain * rhs, 0));
  smoothing_ = storing(MultigridLevel::kSpare, select(diagonal, fma(gain, residual, x), 0));
  residual_ = storing(MultigridLevel::kSpare, residual);

  PointwiseSpec strengths = MultigridLevel::spec(domain);
  for (int axis = 0; axis < kAxes; ++axis)
    strengths.reductions.push_back({ReduceOp::kSum, MultigridLevel::load(axis)});
  strengths_ = domain.backend().prepare(strengths);

  transfer(domain.grid().long_axes());  // the usual one, so that it is compiled beside the rest
  levels_.push_back(std::make_unique<MultigridLevel>(domain, finest_counts(domain.split()), true));
}

Multigrid::Transfer& Multigrid::transfer(AxisSet halved) {
  Transfer& transfer = transfers_[halved];
  if (transfer.matrix) return transfer;

  PointwiseSpec matrix = MultigridLevel::spec(domain_, halved);
  for (const int axis : coupled_axes(domain_.grid())) {
    matrix.outputs.push_back(
        {axis, Expr::scalar(kAxes + axis) * sum_of_children(halved & ~axis_bit(axis), axis)});
  }
  const auto sink_slope = [&](const Offset& child) {
    return sink_slope_from_coarse_centre(child, halved);
  };
  matrix.outputs.push_back({MultigridLevel::kSinkSlope, sum_of_children(halved, sink_slope)});

  PointwiseSpec restriction = MultigridLevel::spec(domain_, halved);
  restriction.outputs = {{MultigridLevel::kRhs, sum_of_children(halved, MultigridLevel::kSpare)}};
  PointwiseSpec prolongation = MultigridLevel::spec(domain_, 0, halved);
  prolongation.outputs = {
      {MultigridLevel::kSolution, MultigridLevel::load(MultigridLevel::kSolution) +
                                      of_other_level(MultigridLevel::kSolution)}};
  Backend& backend = domain_.backend();
  transfer = {backend.prepare(matrix), backend.prepare(restriction), backend.prepare(prolongation)};
  return transfer;
}

double Multigrid::coarse_share(const Grid& grid, const std::array<double, kAxes>& conductivity) {
  std::array<double, kAxes> strengths{};
  for (const int axis : coupled_axes(grid)) {
    strengths.at(axis) = conductivity.at(axis) / (grid.spacing(axis) * grid.spacing(axis));
  }
  double points = 0;
  for (Block level = grid.whole(); level.points() > kMostCoarsestCells;) {
    const AxisSet halved = strongest_axes(strengths, level.count);
    for (int axis = 0; axis < kAxes; ++axis) {
      if (!(halved & axis_bit(axis))) continue;
      level.count[axis] = ceil_div(level.count[axis], 2);
      strengths.at(axis) /= 4;
    }
    points += static_cast<double>(level.points());
  }
  return points / static_cast<double>(grid.whole().points());
}

AxisSet Multigrid::axes_to_halve(const MultigridLevel& level) {
  if (Block{.count = level.total()}.points() <= kMostCoarsestCells) return 0;
  level.run(*strengths_);
  const std::vector<double> strengths =
      domain_.ranks().allreduce(strengths_->results(), std::vector(kAxes, ReduceOp::kSum));
  const MultigridLevel::Counts& counts = level.counts();
  return strongest_axes(strengths, {counts[0].front(), counts[1].front(), counts[2].front()});
}

void Multigrid::coarsen() {
  halved_.clear();
  for (std::size_t index = 0;; ++index) {
    const MultigridLevel& fine = *levels_[index];
    halos_.fill(std::array{fine.view(0), fine.view(1), fine.view(2)}, fine.count(), 1);
    const AxisSet halved = axes_to_halve(fine);
    if (halved == 0) break;
    halved_.push_back(halved);

    const MultigridLevel::Counts counts = halve(fine.counts(), halved);
    if (index + 1 == levels_.size() || levels_[index + 1]->counts() != counts) {
      levels_.resize(index + 1);
      levels_.push_back(std::make_unique<MultigridLevel>(domain_, counts, false));
    }
    const MultigridLevel& coarse = *levels_[index + 1];
    std::vector<double> scalars = as_scalars(fine.count());
    for (int axis = 0; axis < kAxes; ++axis) {
      const double for_distance = halved & axis_bit(axis) ? 0.5 : 1;
      scalars.push_back(coarse.total()[axis] > 1 ? for_distance
                                                 : 0);  // a cell is not its own neighbour
    }
    coarse.run(*transfer(halved).matrix, fine.views(), scalars);
  }
  levels_.resize(halved_.size() + 1);
  coarsest_.factorise(*levels_.back());
}

void Multigrid::fill_solution_halos(const MultigridLevel& level) {
  halos_.fill(std::array{level.view(MultigridLevel::kSolution)}, level.count(), 1);
}

void Multigrid::smooth(MultigridLevel& level, double weight) {
  fill_solution_halos(level);
  level.run(*smoothing_, {}, std::array{weight});
  level.swap_solution();
}

void Multigrid::cycle(std::size_t index) {
  MultigridLevel& level = *levels_[index];
  if (index == halved_.size()) {
    coarsest_.solve(level);
    return;
  }
  level.run(*first_smoothing_, {}, std::array{chebyshev_weight(0)});
  for (int sweep = 1; sweep < kSweeps; ++sweep) smooth(level, chebyshev_weight(sweep));
  fill_solution_halos(level);
  level.run(*residual_);

  const Transfer& between = transfer(halved_[index]);
  const MultigridLevel& coarse = *levels_[index + 1];
  coarse.run(*between.restriction, level.views(), as_scalars(level.count()));
  cycle(index + 1);
  level.run(*between.prolongation, coarse.views());
  for (int sweep = 0; sweep < kSweeps; ++sweep) smooth(level, chebyshev_weight(sweep));
}

}  // namespace quench

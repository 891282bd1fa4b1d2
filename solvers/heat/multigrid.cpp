#include "solvers/heat/multigrid.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/formula/neighbours.hpp"

namespace quench::heat {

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

Expr of_other_level(int array) { return Level::load(Level::kArrays + array); }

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
Expr anchor_from_coarse_centre(const Offset& child, AxisSet halved) {
  Expr conduction = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    // Of the first two faces: the third may lie beyond the halo.
    for (Offset face = child; const int step : {0, 1}) {
      face[axis] = step;
      if (halved & axis_bit(axis))
        conduction = max(conduction, 2 * shifted(of_other_level(axis), face));
    }
  }
  const Expr anchor = shifted(of_other_level(Level::kAnchor), child);
  return select(conduction, anchor * (conduction / (anchor + conduction)), anchor);
}

std::vector<double> as_scalars(const Index3& count) { return {count.begin(), count.end()}; }

Level::Counts finest_counts(const Decomposition& split) {
  Level::Counts counts;
  Index stride = 1;
  for (int axis = 0; axis < kAxes; stride *= split.parts()[axis++]) {
    for (Index place = 0; place < split.parts()[axis]; ++place) {
      counts[axis].push_back(
          split.block(Layout::kHome, static_cast<int>(place * stride)).count[axis]);
    }
  }
  return counts;
}

Level::Counts halve(Level::Counts counts, AxisSet axes) {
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

Multigrid::Multigrid(Domain& domain, Halos& halos)
    : domain_(domain), halos_(halos), coarsest_(domain) {
  const auto storing = [&](int array, const Expr& value) {
    PointwiseSpec spec = Level::spec(domain);
    spec.outputs = {{array, value}};
    return domain.backend().prepare(spec);
  };
  // A cell that nothing couples keeps 0.
  const Expr diagonal = Level::diagonal(domain.grid());
  const Expr gain = Expr::scalar(0) / diagonal;
  const Expr x = Level::load(Level::kSolution);
  const Expr rhs = Level::load(Level::kRhs);
  const Expr residual = rhs - Level::product(domain.grid(), x);
  first_smoothing_ = storing(Level::kSolution, select(diagonal, gain * rhs, 0));
  smoothing_ = storing(Level::kSpare, select(diagonal, fma(gain, residual, x), 0));
  residual_ = storing(Level::kSpare, residual);

  PointwiseSpec strengths = Level::spec(domain);
  for (int axis = 0; axis < kAxes; ++axis)
    strengths.reductions.push_back({Fold::kSum, Level::load(axis)});
  strengths_ = domain.backend().prepare(strengths);

  transfer(domain.grid().long_axes());  // the usual one, so that it is compiled beside the rest
  levels_.push_back(std::make_unique<Level>(domain, finest_counts(domain.split()), true));
}

Multigrid::Transfer& Multigrid::transfer(AxisSet halved) {
  Transfer& transfer = transfers_[halved];
  if (transfer.matrix) return transfer;

  PointwiseSpec matrix = Level::spec(domain_, halved);
  for (const int axis : coupled_axes(domain_.grid())) {
    matrix.outputs.push_back(
        {axis, Expr::scalar(kAxes + axis) * sum_of_children(halved & ~axis_bit(axis), axis)});
  }
  const auto anchor = [&](const Offset& child) { return anchor_from_coarse_centre(child, halved); };
  matrix.outputs.push_back({Level::kAnchor, sum_of_children(halved, anchor)});

  PointwiseSpec restriction = Level::spec(domain_, halved);
  restriction.outputs = {{Level::kRhs, sum_of_children(halved, Level::kSpare)}};
  PointwiseSpec prolongation = Level::spec(domain_, 0, halved);
  prolongation.outputs = {
      {Level::kSolution, Level::load(Level::kSolution) + of_other_level(Level::kSolution)}};
  Backend& backend = domain_.backend();
  transfer = {backend.prepare(matrix), backend.prepare(restriction), backend.prepare(prolongation)};
  return transfer;
}

double Multigrid::coarse_share(const Grid& grid, const Model& model) {
  std::array<double, kAxes> strengths{};
  for (const int axis : coupled_axes(grid)) {
    const Expr k = model.is_isotropic ? 1 : model.conductivity.at(axis).value.re;
    if (!k.is_constant()) return 1;  // as when each level halves one axis
    strengths.at(axis) = k.constant() / (grid.spacing(axis) * grid.spacing(axis));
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

AxisSet Multigrid::axes_to_halve(const Level& level) {
  if (Block{.count = level.total()}.points() <= kMostCoarsestCells) return 0;
  level.run(*strengths_);
  const std::vector<double> strengths =
      domain_.ranks().fold(strengths_->totals(), std::vector(kAxes, Fold::kSum));
  const Level::Counts& counts = level.counts();
  return strongest_axes(strengths, {counts[0].front(), counts[1].front(), counts[2].front()});
}

void Multigrid::coarsen() {
  halved_.clear();
  for (std::size_t index = 0;; ++index) {
    const Level& fine = *levels_[index];
    halos_.fill(std::array{fine.view(0), fine.view(1), fine.view(2)}, fine.count(), 1);
    const AxisSet halved = axes_to_halve(fine);
    if (halved == 0) break;
    halved_.push_back(halved);

    const Level::Counts counts = halve(fine.counts(), halved);
    if (index + 1 == levels_.size() || levels_[index + 1]->counts() != counts) {
      levels_.resize(index + 1);
      levels_.push_back(std::make_unique<Level>(domain_, counts, false));
    }
    const Level& coarse = *levels_[index + 1];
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

void Multigrid::fill_solution_halos(const Level& level) {
  halos_.fill(std::array{level.view(Level::kSolution)}, level.count(), 1);
}

void Multigrid::smooth(Level& level, double weight) {
  fill_solution_halos(level);
  level.run(*smoothing_, {}, std::array{weight});
  level.swap_solution();
}

void Multigrid::cycle(std::size_t index) {
  Level& level = *levels_[index];
  if (index == halved_.size()) {
    coarsest_.solve(level);
    return;
  }
  level.run(*first_smoothing_, {}, std::array{chebyshev_weight(0)});
  for (int sweep = 1; sweep < kSweeps; ++sweep) smooth(level, chebyshev_weight(sweep));
  fill_solution_halos(level);
  level.run(*residual_);

  const Transfer& between = transfer(halved_[index]);
  const Level& coarse = *levels_[index + 1];
  coarse.run(*between.restriction, level.views(), as_scalars(level.count()));
  cycle(index + 1);
  level.run(*between.prolongation, coarse.views());
  for (int sweep = 0; sweep < kSweeps; ++sweep) smooth(level, chebyshev_weight(sweep));
}

}  // namespace quench::heat

#include "solvers/linear/multigrid.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/formula/neighbours.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench {

using formula::Offset;

namespace {

constexpr Index kMostCoarsestCells = 128;
constexpr int kSmoothings = 3;  // on the way down, and again on the way up

// The weights damp the eigenvalues of A / diagonal from 1/4 to 2, which the next level cannot see.
double chebyshev_weight(int iteration) {
  constexpr double kLowest = 0.25;
  constexpr double kHighest = 2;
  const double node = std::cos(std::numbers::pi * (iteration + 0.5) / kSmoothings);
  return 2 / (kHighest + kLowest + (kHighest - kLowest) * node);
}

constexpr ArrayArg kRhs = ArrayArg::field("rhs", kReal);
constexpr ArrayArg kSolution = ArrayArg::field("solution", kReal);
constexpr ArrayArg kResult = ArrayArg::field("result", kReal);
constexpr ScalarArg kWeight{"weight"};
constexpr ResultName kStrength{"strength"};  // by axis
constexpr ResultName kCurvature{"curvature"};

// The arguments of a transfer that belong to the other level.
constexpr ArrayArg kFineConductances = ArrayArg::field("fine_conductance", kReal);
constexpr ArrayArg kFineSinkSlope = ArrayArg::field("fine_sink_slope", kReal);
constexpr ArrayArg kOtherVector = ArrayArg::field("other_vector", kReal);
constexpr ScalarArg kFineCounts{"fine_count"};     // by axis
constexpr ScalarArg kForDistance{"for_distance"};  // by axis

// An array of the finer level, in the child of a coarse cell at that offset.
Expr in_child(ArrayArg array, AxisSet halved, const Offset& child) {
  array.type.finer = halved;
  return array.load(0, child);
}

// The sum of term(offset) over the fine cells of a coarse one, along `axes`. The last coarse cell
// of an odd count has only one child.
Expr sum_of_children(AxisSet axes, const std::function<Expr(const Offset&)>& term) {
  Expr sum = 0;
  for (AxisSet seconds = 0; seconds <= axes; ++seconds) {
    if ((seconds & ~axes) != 0) continue;
    Offset offset{};
    Expr exists = 1;
    for (const int axis : axes_in(seconds)) {
      offset[axis] = 1;
      exists = exists * less(2 * Expr::index(axis) + 1, kFineCounts[axis]);
    }
    sum = sum + select(exists, term(offset), 0);
  }
  return sum;
}

// A coarse centre lies half a fine cell further from a face. In series with the conduction across
// that, the sink slope of a Dirichlet condition halves and a weak one stays as it is.
Expr sink_slope_from_coarse_centre(const Offset& child, AxisSet halved) {
  Expr conduction = 0;
  for (const int axis : axes_in(halved)) {
    // Only the first two faces count, because the third may lie beyond the halo.
    for (Offset face = child; const int step : {0, 1}) {
      face[axis] = step;
      conduction = max(conduction, 2 * in_child(kFineConductances[axis], halved, face));
    }
  }
  const Expr sink_slope = in_child(kFineSinkSlope, halved, child);
  return select(conduction, sink_slope * (conduction / (sink_slope + conduction)), sink_slope);
}

Bindings fine_counts(const MultigridLevel& fine) {
  return {kFineCounts, std::vector<double>(fine.box.count.begin(), fine.box.count.end())};
}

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
  for (const int axis : axes_in(axes)) {
    for (Index& count : counts[axis]) count = ceil_div(count, 2);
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

// y = A x, with the inner product of x and y.
KernelSpec multiplying(const Grid& grid) {
  const Expr product = MultigridLevel::product(grid, kSolution.re());
  return {"diffusion_matrix", {{kResult, product}}, {sum_of(kCurvature, kSolution.re() * product)}};
}

// A kernel of the V-cycle, which computes in the fields' own precision.
Kernel cycle_kernel(Domain& domain, const char* name, std::vector<Assignment> outputs,
                    Reductions sums = {}) {
  return {domain, KernelSpec{name, std::move(outputs), std::move(sums), domain.precision()}};
}

Expr residual_of(const Grid& grid) {
  return kRhs.re() - MultigridLevel::product(grid, kSolution.re());
}

// One weighted Jacobi iteration, x' = x + weight (rhs - A x) / diagonal. The first starts from
// zero. A cell that nothing couples keeps 0.
Kernel smoothing(Domain& domain, bool is_first) {
  const Expr diagonal = MultigridLevel::diagonal(domain.grid());
  const Expr gain = kWeight / diagonal;
  const Expr smoothed =
      is_first ? gain * kRhs.re() : fma(gain, residual_of(domain.grid()), kSolution.re());
  return cycle_kernel(domain, "multigrid_smooth", {{kResult, select(diagonal, smoothed, 0)}});
}

// The strength of an axis is the sum of its conductances.
Kernel summing_conductances(Domain& domain) {
  const auto along = [](int axis) { return sum_of(kStrength[axis], kConductances[axis].re()); };
  return cycle_kernel(domain, "multigrid_strengths", {}, {along(0), along(1), along(2)});
}

}  // namespace

DiffusionMatrix::DiffusionMatrix(VectorSpace& space, HaloExchange& halos)
    : MultigridLevel(space, finest_counts(space.domain().split()), true),
      halos_(halos),
      product_(space.domain(), multiplying(space.domain().grid())) {}

View DiffusionMatrix::apply(Field& x, Field& y) {
  halos_.fill(std::array{x.view()}, box.count, 1);
  product_.run_on(local(), {matrix(), {kSolution, x.view()}, {kResult, y.view_for_writing()}});
  return product_.result_on_device(kCurvature);
}

Multigrid::Multigrid(MultigridLevel& finest, HaloExchange& halos)
    : finest_(finest),
      halos_(halos),
      strengths_(summing_conductances(domain_)),
      first_smoothing_(smoothing(domain_, true)),
      smoothing_(smoothing(domain_, false)),
      residual_(
          cycle_kernel(domain_, "multigrid_residual", {{kResult, residual_of(domain_.grid())}})) {
  transfer(domain_.grid().long_axes());  // the usual transfer is compiled with the other kernels
}

// The coarse matrix and right-hand side are sums over the fine cells, and the prolongation is
// piecewise constant. The kernels are compiled on first use.
Multigrid::Transfer& Multigrid::transfer(AxisSet halved) {
  if (transfers_.contains(halved)) return transfers_.at(halved);
  const auto sum_of_fine = [&](const ArrayArg& array, AxisSet axes) {
    return sum_of_children(axes,
                           [&](const Offset& child) { return in_child(array, halved, child); });
  };
  std::vector<Assignment> matrix;
  for (const int axis : axes_in(domain_.grid().long_axes()))
    matrix.push_back(
        {kConductances[axis],
         kForDistance[axis] * sum_of_fine(kFineConductances[axis], halved & ~axis_bit(axis))});
  matrix.push_back({kSinkSlope, sum_of_children(halved, [&](const Offset& child) {
                      return sink_slope_from_coarse_centre(child, halved);
                    })});
  ArrayArg coarse = kOtherVector;
  coarse.type.coarser = halved;
  Transfer made{
      cycle_kernel(domain_, "multigrid_coarsen", matrix),
      cycle_kernel(domain_, "multigrid_restrict", {{kRhs, sum_of_fine(kOtherVector, halved)}}),
      cycle_kernel(domain_, "multigrid_prolong", {{kSolution, kSolution.re() + coarse.re()}})};
  return transfers_.emplace(halved, std::move(made)).first->second;
}

double Multigrid::coarse_share(const Grid& grid, const std::array<double, kAxes>& conductivity) {
  std::array<double, kAxes> strengths{};
  for (const int axis : axes_in(grid.long_axes())) {
    strengths.at(axis) = conductivity.at(axis) / (grid.spacing(axis) * grid.spacing(axis));
  }
  double points = 0;
  for (Block level = grid.whole(); level.points() > kMostCoarsestCells;) {
    for (const int axis : axes_in(strongest_axes(strengths, level.count))) {
      level.count[axis] = ceil_div(level.count[axis], 2);
      strengths.at(axis) /= 4;
    }
    points += static_cast<double>(level.points());
  }
  return points / static_cast<double>(grid.whole().points());
}

AxisSet Multigrid::axes_to_halve(const MultigridLevel& level) {
  if (level.whole.points() <= kMostCoarsestCells) return 0;
  const Results sums = strengths_.run_on(level.local(), level.matrix()).results();
  const std::array strengths{sums[kStrength[0]], sums[kStrength[1]], sums[kStrength[2]]};
  const MultigridLevel::Counts& counts = level.counts;
  return strongest_axes(strengths, {counts[0].front(), counts[1].front(), counts[2].front()});
}

void Multigrid::coarsen() {
  halved_.clear();
  for (std::size_t index = 0;; ++index) {
    const MultigridLevel& fine = level(index);
    fine.fill_matrix_halos(halos_);
    const AxisSet halved = axes_to_halve(fine);
    const MultigridLevel::Counts counts = halve(fine.counts, halved);
    // Coarser levels of the right size keep their memory.
    while (coarser_.size() > index && (halved == 0 || coarser_[index].level.counts != counts))
      coarser_.pop_back();
    if (halved == 0) break;
    halved_.push_back(halved);
    if (coarser_.size() == index) coarser_.push_back({{finest_.space, counts, false}});
    const MultigridLevel& coarse = level(index + 1);
    Bindings bindings{coarse.matrix(), fine.matrix(kFineConductances, kFineSinkSlope),
                      fine_counts(fine)};
    for (int axis = 0; axis < kAxes; ++axis) {
      const double for_distance = halved & axis_bit(axis) ? 0.5 : 1;
      // A lone cell is not its own neighbour.
      bindings.add(kForDistance[axis], coarse.whole.count[axis] > 1 ? for_distance : 0);
    }
    transfer(halved).matrix.run_on(coarse.local(), bindings);
  }
  coarsest_.factorise(level(halved_.size()));
}

// NOLINTNEXTLINE(misc-no-recursion): once for each level
void Multigrid::cycle(std::size_t index, Field& rhs, Field& solution, Field& work) {
  const MultigridLevel& own = level(index);
  if (index == halved_.size()) {
    coarsest_.solve(own, rhs, solution);
    return;
  }
  const Bindings equations{own.matrix(), {kRhs, rhs.view()}};
  const auto into_work = [&](Kernel& kernel, double weight) {
    halos_.fill(std::array{solution.view()}, own.box.count, 1);
    kernel.run_on(
        own.local(),
        {equations, {kSolution, solution.view()}, {kResult, work.view()}, {kWeight, weight}});
  };
  const auto smooth_from = [&](int first_iteration) {
    for (int iteration = first_iteration; iteration < kSmoothings; ++iteration) {
      into_work(smoothing_, chebyshev_weight(iteration));
      std::swap(solution, work);
    }
  };
  first_smoothing_.run_on(own.local(),
                          {equations, {kResult, solution.view()}, {kWeight, chebyshev_weight(0)}});
  smooth_from(1);
  into_work(residual_, 0);
  Transfer& between = transfer(halved_[index]);
  CoarseLevel& coarse = coarser_[index];
  between.restriction.run_on(
      coarse.level.local(),
      {{kRhs, coarse.rhs.view()}, {kOtherVector, work.view()}, fine_counts(own)});
  cycle(index + 1, coarse.rhs, coarse.solution, coarse.work);
  between.prolongation.run_on(
      own.local(), {{kSolution, solution.view()}, {kOtherVector, coarse.solution.view()}});
  smooth_from(0);
}

}  // namespace quench

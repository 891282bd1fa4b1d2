#include "solvers/heat/steady/floating_regions.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/formula/calculus.hpp"

namespace quench::heat {

namespace {

constexpr ArrayArg kStart = ArrayArg::field("start", kReal);
constexpr ArrayArg kWork = ArrayArg::field("work", kReal);
constexpr ResultName kSquaredShifts{"squared_shifts"};

// The faces that conduct, as ConnectedComponents takes them.
Expr links_of(const FiniteVolumeBalance& balance) {
  Expr bits = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    bits = bits + static_cast<double>(axis_bit(axis)) * less(0, kConductances[axis].re());
  }
  return select(balance.inside, bits, -1);
}

// The heat lost since the start: the integral of the capacity from u back to the initial u, by
// two-point Gauss quadrature on a few panels.
Expr lost_heat_of(const FiniteVolumeBalance& balance) {
  constexpr int kPanels = 16;
  const Expr way = kStart.re() - kU.re();
  if (!depends_on(balance.capacity, reads_state)) return balance.capacity * way;
  Expr sum = 0;
  for (int panel = 0; panel < kPanels; ++panel) {
    for (const double node : {0.5 - std::sqrt(3) / 6, 0.5 + std::sqrt(3) / 6})
      sum = sum + at_state(balance.capacity, kU.re() + (panel + node) / kPanels * way);
  }
  return sum * way / (2 * kPanels);
}

// Where the work field is not 0, the sink slope becomes the matrix's whole diagonal.
KernelSpec pinning(const Mesh& mesh) {
  const Expr slope = select(kWork.re(), MultigridLevel::diagonal(mesh.grid()), kSinkSlope.re());
  return {"pin_regions", {{kSinkSlope, slope}}, {}, mesh.precision()};
}

}  // namespace

FloatingRegions::FloatingRegions(StageContext& context, MultigridLevel& matrix,
                                 StepLimiter& limiter, Field& work, Field& start)
    : context_(context),
      matrix_(matrix),
      limiter_(limiter),
      work_(work),
      start_(start),
      links_(storing(kWork, links_of(context.balance()))),
      supply_(storing(kWork, context.balance().supply)),
      gross_supply_(storing(kWork, gross_supply_of(context.balance()))),
      lost_heat_(storing(kWork, lost_heat_of(context.balance()))),
      capacity_(storing(kWork, context.balance().capacity)),
      move_(context.prepare({{"shift_regions",
                              {{kU, kU.re() + kWork.re()}},
                              {sum_of(kSquaredShifts, square(kWork.re()))}}})),
      pin_(context.domain(), pinning(context.domain())) {}

StencilKernel FloatingRegions::storing(const ArrayArg& target, const Expr& value) {
  return context_.prepare({{"floating_regions", {{target, value}}}});
}

Field& FloatingRegions::run(StencilKernel& kernel) {
  kernel.run(context_.bindings(
      {matrix_.matrix(), {kStart, start_}, {kWork, work_}, context_.stage().clock_at(0)}));
  return work_;
}

void FloatingRegions::find_regions(bool links_may_differ) {
  if (!regions_ || links_may_differ)
    regions_.emplace(context_.domain(), context_.cells().periodic(), run(links_));
}

double FloatingRegions::unevenness(bool links_may_differ) {
  find_regions(links_may_differ);
  const FiniteVolumeBalance& balance = context_.balance();
  const auto sums = [&](const Expr& term) {
    StencilKernel kernel = storing(kWork, term);
    return regions_->sums(run(kernel));
  };
  std::vector<double> means = sums(balance.temperature);
  const std::vector<double> cells = sums(1);
  for (std::size_t i = 0; i < means.size(); ++i) means[i] /= cells[i];
  regions_->spread(means, work_);
  const Expr departure = select(balance.inside, balance.temperature - kWork.re(), 0);
  StencilKernel measure =
      context_.prepare({{"regions_unevenness", {}, {sum_of(kSquaredShifts, square(departure))}}});
  run(measure);
  return std::sqrt(measure.results()[kSquaredShifts]);
}

FloatingRegions::Survey FloatingRegions::settle(bool links_may_differ,
                                                const std::function<double(double)>& shift,
                                                bool keep_heat) {
  Domain& domain = context_.domain();
  find_regions(links_may_differ);
  floating_ = regions_->sums(matrix_.sink_slope);
  for (double& sink_slope : floating_) sink_slope = sink_slope > 0 ? 0 : 1;
  Survey survey{
      domain.ranks().allreduce(std::reduce(floating_.begin(), floating_.end()), ReduceOp::kSum)};
  if (survey.count == 0) return survey;

  const double rounding = domain.precision() == Precision::kDouble ? 1e-11 : 1e-6;
  const std::vector<double> net = regions_->sums(run(supply_));
  const std::vector<double> gross = regions_->sums(run(gross_supply_));
  const std::vector<double> lost = regions_->sums(run(lost_heat_));
  const std::vector<double> capacity = regions_->sums(run(capacity_));
  const auto is_unbalanced = [&](std::size_t i) {
    return floating_[i] != 0 && std::fabs(net[i]) > rounding * gross[i];
  };
  std::vector<double> imbalance(2);  // the number of unbalanced regions, and their net supply
  for (std::size_t i = 0; i < floating_.size(); ++i) {
    if (is_unbalanced(i)) imbalance = {imbalance[0] + 1, imbalance[1] + net[i]};
  }
  imbalance = domain.ranks().allreduce(imbalance, std::vector(2, ReduceOp::kSum));
  survey.gains_heat = imbalance[0] > 0;
  const double distance = survey.gains_heat ? shift(imbalance[1]) : 0;
  std::vector<double> shifts(floating_.size());
  for (std::size_t i = 0; i < shifts.size(); ++i) {
    if (floating_[i] == 0) continue;
    if (is_unbalanced(i)) {
      shifts[i] = std::copysign(distance, net[i]);
    } else if (keep_heat) {
      shifts[i] = lost[i] / capacity[i];
    }
  }
  regions_->spread(shifts, work_);
  if (survey.gains_heat) limiter_.shorten(work_);
  run(move_);
  if (depends_on(context_.balance().capacity, reads_state))
    survey.inexact_shifts = std::sqrt(move_.results()[kSquaredShifts]);
  return survey;
}

void FloatingRegions::pin() {
  matrix_.fill_matrix_halos(context_.halos());
  regions_->mark(floating_, work_);
  pin_.run_on(matrix_.local(), {matrix_.matrix(), {kWork, work_.view()}});
}

}  // namespace quench::heat

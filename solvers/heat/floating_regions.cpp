#include "solvers/heat/floating_regions.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/formula/calculus.hpp"

namespace quench::heat {

using formula::Expr;

namespace {

// The conductances come first; or in their place, the starting state.
enum FloatingSlot : std::uint8_t { kFirst = 1, kWork = kFirst + kAxes };

Expr links_of(const FiniteVolumeBalance& balance) {
  Expr bits = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    bits =
        bits + static_cast<double>(axis_bit(axis)) * less(0, MultigridLevel::load(kFirst + axis));
  }
  return select(balance.inside, bits, -1);
}

Expr gross_supply_of(const FiniteVolumeBalance& balance) {
  Expr source = balance.supply;
  Expr gross = 0;
  for (const BoundaryFlux& boundary_flux : balance.boundary_fluxes) {
    source = source - boundary_flux.inflow;
    gross = gross + abs(boundary_flux.inflow);
  }
  return gross + abs(source);
}

// The integral of the capacity from the state back to the start, by Gauss's rule on a few panels.
Expr lost_heat_of(const FiniteVolumeBalance& balance) {
  constexpr int kPanels = 16;
  const Expr way = MultigridLevel::load(kFirst) - FiniteVolumeBalance::state();
  if (!depends_on(balance.capacity, FiniteVolumeBalance::reads_state))
    return balance.capacity * way;
  Expr sum = 0;
  for (int panel = 0; panel < kPanels; ++panel) {
    for (const double node : {0.5 - std::sqrt(3) / 6, 0.5 + std::sqrt(3) / 6}) {
      const Expr u = FiniteVolumeBalance::state() + (panel + node) / kPanels * way;
      sum = sum + FiniteVolumeBalance::at(balance.capacity, u, FiniteVolumeBalance::earlier_peak());
    }
  }
  return sum * way / (2 * kPanels);
}

}  // namespace

FloatingRegions::FloatingRegions(StageContext& context, MultigridLevel& equations, Field& start)
    : context_(context),
      equations_(equations),
      start_(start),
      links_(storing(kWork, links_of(context.balance()))),
      supply_(storing(kWork, context.balance().supply)),
      gross_supply_(storing(kWork, gross_supply_of(context.balance()))),
      lost_heat_(storing(kWork, lost_heat_of(context.balance()))),
      capacity_(storing(kWork, context.balance().capacity)),
      move_(storing(kState, FiniteVolumeBalance::state() + MultigridLevel::load(kWork))) {
  PointwiseSpec pin = MultigridLevel::spec(context.domain());
  pin.outputs = {
      {MultigridLevel::kSinkSlope, select(MultigridLevel::load(MultigridLevel::kSpare),
                                          MultigridLevel::diagonal(context.domain().grid()),
                                          MultigridLevel::load(MultigridLevel::kSinkSlope))}};
  pin_ = context.domain().backend().prepare(pin);
}

StencilKernel FloatingRegions::storing(int slot, const Expr& value) {
  StencilSpec spec{context_.domain().pointwise()};
  spec.map.outputs = {{slot, value}};
  return context_.prepare(spec);
}

Field& FloatingRegions::run(StencilKernel& kernel, Field* first) {
  Field& work = equations_.field(MultigridLevel::kSpare);
  kernel.run(context_.slots({first != nullptr ? first : &equations_.field(0), &equations_.field(1),
                             &equations_.field(2), &work}),
             context_.stage().clock_at(0));
  return work;
}

FloatingRegions::Survey FloatingRegions::settle(bool links_may_differ,
                                                const std::function<double(double)>& shift,
                                                bool keep_heat) {
  Domain& domain = context_.domain();
  if (!regions_ || links_may_differ)
    regions_.emplace(domain, context_.cells().periodic(), run(links_));
  floating_ = regions_->sums(equations_.field(MultigridLevel::kSinkSlope));
  for (double& sink_slope : floating_) sink_slope = sink_slope > 0 ? 0 : 1;
  Survey survey{
      domain.ranks().allreduce(std::reduce(floating_.begin(), floating_.end()), ReduceOp::kSum)};
  if (survey.count == 0) return survey;

  const double rounding = domain.precision() == Precision::kDouble ? 1e-11 : 1e-6;
  const std::vector<double> net = regions_->sums(run(supply_));
  const std::vector<double> gross = regions_->sums(run(gross_supply_));
  const std::vector<double> lost = regions_->sums(run(lost_heat_, &start_));
  const std::vector<double> capacity = regions_->sums(run(capacity_));
  const auto is_unbalanced = [&](std::size_t i) {
    return floating_[i] != 0 && std::fabs(net[i]) > rounding * gross[i];
  };
  std::vector<double> imbalance(2);  // how many, and their supply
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
      survey.largest_shift = std::max(survey.largest_shift, std::fabs(shifts[i]));
    }
  }
  regions_->spread(shifts, equations_.field(MultigridLevel::kSpare));
  run(move_);
  survey.largest_shift = domain.ranks().allreduce(survey.largest_shift, ReduceOp::kMax);
  return survey;
}

void FloatingRegions::pin() {
  context_.halos().fill(std::array{equations_.view(0), equations_.view(1), equations_.view(2)},
                        equations_.count(), 1);
  regions_->mark(floating_, equations_.field(MultigridLevel::kSpare));
  equations_.run(*pin_);
}

}  // namespace quench::heat

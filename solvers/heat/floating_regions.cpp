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

Expr links_of(const Balance& balance) {
  Expr bits = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    bits = bits + static_cast<double>(axis_bit(axis)) * less(0, Level::load(kFirst + axis));
  }
  return select(balance.inside, bits, -1);
}

Expr gross_supply_of(const Balance& balance) {
  Expr source = balance.supply;
  Expr gross = 0;
  for (const Contact& contact : balance.contacts) {
    source = source - contact.inflow;
    gross = gross + abs(contact.inflow);
  }
  return gross + abs(source);
}

// The integral of the capacity from the state back to the start, by Gauss's rule on a few panels.
Expr lost_heat_of(const Balance& balance) {
  constexpr int kPanels = 16;
  const Expr way = Level::load(kFirst) - Balance::state();
  if (!depends_on(balance.capacity, Balance::reads_state)) return balance.capacity * way;
  Expr sum = 0;
  for (int panel = 0; panel < kPanels; ++panel) {
    for (const double node : {0.5 - std::sqrt(3) / 6, 0.5 + std::sqrt(3) / 6}) {
      const Expr u = Balance::state() + (panel + node) / kPanels * way;
      sum = sum + Balance::at(balance.capacity, u, Balance::earlier_peak());
    }
  }
  return sum * way / (2 * kPanels);
}

}  // namespace

FloatingRegions::FloatingRegions(Body& body, Level& equations, Field& start)
    : body_(body),
      equations_(equations),
      start_(start),
      links_(storing(kWork, links_of(body.balance()))),
      supply_(storing(kWork, body.balance().supply)),
      gross_supply_(storing(kWork, gross_supply_of(body.balance()))),
      lost_heat_(storing(kWork, lost_heat_of(body.balance()))),
      capacity_(storing(kWork, body.balance().capacity)),
      shift_(storing(kState, Balance::state() + Level::load(kWork))) {
  PointwiseSpec pin = Level::spec(body.domain());
  pin.outputs = {
      {Level::kAnchor, select(Level::load(Level::kSpare), Level::diagonal(body.domain().grid()),
                              Level::load(Level::kAnchor))}};
  pin_ = body.domain().backend().prepare(pin);
}

StencilPass FloatingRegions::storing(int slot, const Expr& value) {
  StencilSpec spec{body_.domain().pointwise()};
  spec.map.outputs = {{slot, value}};
  return body_.prepare(spec);
}

Field& FloatingRegions::run(StencilPass& pass, Field* first) {
  Field& work = equations_.field(Level::kSpare);
  pass.run(body_.slots({first != nullptr ? first : &equations_.field(0), &equations_.field(1),
                        &equations_.field(2), &work}),
           body_.stage().clock_at(0));
  return work;
}

FloatingRegions::Survey FloatingRegions::settle(bool links_may_differ,
                                                const std::function<double(double)>& nudge,
                                                bool keep_heat) {
  Domain& domain = body_.domain();
  if (!regions_ || links_may_differ)
    regions_.emplace(domain, body_.cells().periodic(), run(links_));
  floating_ = regions_->sums(equations_.field(Level::kAnchor));
  for (double& anchor : floating_) anchor = anchor > 0 ? 0 : 1;
  Survey survey{domain.ranks().fold(std::reduce(floating_.begin(), floating_.end()), Fold::kSum)};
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
  imbalance = domain.ranks().fold(imbalance, std::vector(2, Fold::kSum));
  survey.gains_heat = imbalance[0] > 0;
  const double distance = survey.gains_heat ? nudge(imbalance[1]) : 0;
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
  regions_->spread(shifts, equations_.field(Level::kSpare));
  run(shift_);
  survey.largest_shift = domain.ranks().fold(survey.largest_shift, Fold::kMax);
  return survey;
}

void FloatingRegions::pin() {
  body_.halos().fill(std::array{equations_.view(0), equations_.view(1), equations_.view(2)},
                     equations_.count(), 1);
  regions_->mark(floating_, equations_.field(Level::kSpare));
  equations_.run(*pin_);
}

}  // namespace quench::heat

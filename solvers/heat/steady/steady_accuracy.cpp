#include "solvers/heat/steady/steady_accuracy.hpp"

#include <algorithm>
#include <cmath>

namespace quench::heat {

namespace {

constexpr ResultName kUnknowns{"unknowns"};
constexpr ResultName kSquares{"squares"};
constexpr ResultName kLowest{"lowest"};
constexpr ResultName kHighest{"highest"};
constexpr ResultName kNetSupply{"net_supply"};
constexpr ResultName kGrossSupply{"gross_supply"};
constexpr ResultName kSlopesTimesSize{"slopes_times_size"};

// An error counts as rounding up to this many times its estimate.
constexpr double kRoundings = 4;
// The share of the gross supply beyond which rounding is no excuse.
constexpr double kNotableShare = 5e-3;

}  // namespace

std::string explain_lost_flows(Precision precision) {
  return std::string(
             "the flows of the steady state are lost in the rounding of T, which differs too "
             "little between the boundaries and the cells beside them. ") +
         (precision == Precision::kSingle
              ? "Use double precision"
              : "Lessen the contrast of the conductivities; that of a perfect insulator may be 0");
}

Reductions SteadyAccuracy::reductions(const StageContext& context) {
  const FiniteVolumeBalance& b = context.balance();
  return within(b.inside, {sum_of(kUnknowns, 1), sum_of(kSquares, square(kU.re())),
                           min_of(kLowest, b.temperature), max_of(kHighest, b.temperature),
                           sum_of(kNetSupply, b.supply), sum_of(kGrossSupply, gross_supply_of(b)),
                           sum_of(kSlopesTimesSize, b.sink_slope * abs(kU.re()))});
}

double SteadyAccuracy::norm(const Results& results) { return std::sqrt(results[kSquares]); }

SteadyAccuracy::SteadyAccuracy(const StageContext& context, const Results& results,
                               double first_norm)
    : tolerance_(context.stage().stationary().tolerance),
      epsilon_(epsilon(context.domain().precision())),
      hottest_(context.reference() - context.model().absolute_zero),
      span_((results[kHighest] - results[kLowest]) * std::sqrt(results[kUnknowns])),
      norm_(norm(results)),
      least_scale_(std::max(1e-6 * first_norm, std::numeric_limits<double>::min())),
      rounding_(std::max(kRoundings * epsilon_ * norm_, tolerance_ * least_scale_)),
      unevenness_(span_),
      net_(std::fabs(results[kNetSupply])),
      gross_(results[kGrossSupply]),
      flow_rounding_(epsilon_ / 2 * results[kSlopesTimesSize]),
      allowed_share_(std::max(30 * tolerance_, 1e-10)) {
  hottest_ =
      std::max(std::fabs(results[kLowest] + hottest_), std::fabs(results[kHighest] + hottest_));
}

// The scale is raised until an error of mere rounding meets the tolerance, unless that tolerance is
// below the precision's epsilon.
double SteadyAccuracy::scale() const {
  return std::max({span_, least_scale_, rounding_ / std::max(tolerance_, epsilon_)});
}

// Flows that are lost in rounding may be on their way to 0, as in a sample that does not percolate,
// so the solve goes on towards a level state.
double SteadyAccuracy::imbalance() const {
  constexpr double kLargestAim = 1e3;
  if (is_level()) return 0;
  if (flows_are_lost_in_rounding())
    return tolerance_ * std::min(unevenness_ / rounding_, kLargestAim);
  if (net_ == 0) return 0;
  const double excused = std::min(kRoundings * flow_rounding_, kNotableShare * gross_);
  return tolerance_ * net_ / std::max(allowed_share_ * gross_, excused);
}

bool SteadyAccuracy::flows_are_lost_in_rounding() const {
  return !is_level() && flow_rounding_ > std::max(kNotableShare, allowed_share_) * gross_;
}

bool SteadyAccuracy::may_be_level() const {
  return flows_are_lost_in_rounding() || (!is_level() && net_ > kNotableShare * gross_);
}

void SteadyAccuracy::allow_for_noise() {
  constexpr double kMostNoise = 1e-9;
  constexpr double kMostNoisyShare = 1e-3;
  rounding_ = std::max(rounding_, std::min(tolerance_, kMostNoise) * norm_);
  allowed_share_ = std::max(allowed_share_, kMostNoisyShare);
}

}  // namespace quench::heat

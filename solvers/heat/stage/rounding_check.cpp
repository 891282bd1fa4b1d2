#include "solvers/heat/stage/rounding_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "solvers/base/errors.hpp"

namespace quench::heat {

namespace {

constexpr ResultName kPoorestConductor{"poorest_conductor"};
constexpr ResultName kBestConductor{"best_conductor"};
constexpr ResultName kFastestDecay{"fastest_decay"};
constexpr ResultName kLeastU{"least_u"};
constexpr ResultName kMostU{"most_u"};
constexpr ResultName kAllSupplies{"all_supplies"};
// What the supplies change by if each u doubles, and the same weighted by the conductivities.
constexpr ResultName kSensitivity{"sensitivity"};
constexpr ResultName kWeightedSensitivity{"weighted_sensitivity"};

// Whether rounding spoils the steps. A step rounds the flows that the rounding of T causes, which
// is an error of second order in epsilon, and shows only once the contrast has used up the digits.
bool spoils_steps(const MemberResults& results, const Stage& stage) {
  constexpr double kHarmless = 1e-4;
  const double rounding = epsilon(Precision::kSingle);
  return rounding * results[kBestConductor] > 2 * results[kPoorestConductor] &&
         rounding * rounding * results[kFastestDecay] * stage.duration > kHarmless;
}

// All flows end in rounding as a state settles. So the rounding must also matter beside the flow
// that the poorest conductor could carry, and the state must not be level.
bool spoils_flows(const MemberResults& results, const Stage& stage) {
  constexpr double kNotable = 0.01;
  constexpr double kLevel = 1e-3;
  const double rounding = epsilon(Precision::kSingle) / 2;
  const auto cells = static_cast<double>(std::ranges::max(stage.grid.points));
  return rounding * results[kSensitivity] > kNotable * results[kAllSupplies] &&
         rounding * cells * results[kWeightedSensitivity] >
             kNotable * results[kSensitivity] * results[kPoorestConductor] &&
         results[kMostU] - results[kLeastU] > kLevel * std::max(results[kMostU], -results[kLeastU]);
}

}  // namespace

// A material that heat hardly enters during the stage counts as a perfect insulator.
Reductions rounding_reductions(const FiniteVolumeBalance& balance, const Stage& stage) {
  constexpr double kLeastDecay = 1e-3;
  Expr k = 0;
  for (const Expr& own : balance.conductivity) k = max(k, own);
  const Expr takes_part = less(0, k) * less(kLeastDecay, balance.stiffness * stage.duration);
  const Expr sensitivity = balance.sink_slope * abs(balance.temperature);
  return {min_of(kPoorestConductor, select(takes_part, k, std::numeric_limits<float>::max())),
          max_of(kBestConductor, k),
          max_of(kFastestDecay, balance.stiffness),
          min_of(kLeastU, balance.temperature),
          max_of(kMostU, balance.temperature),
          sum_of(kAllSupplies, gross_supply_of(balance)),
          sum_of(kSensitivity, sensitivity),
          sum_of(kWeightedSensitivity, sensitivity * k)};
}

void require_enough_digits(const MemberResults& results, const Stage& stage, const Clock& clock) {
  const bool of_steps = spoils_steps(results, stage);
  if (!of_steps && !spoils_flows(results, stage)) return;
  throw NumericalError(fmt::format(
      "{}: the conductivities differ by a factor of {:.2g}, so in single precision {} at t = {:g}. "
      "Use double precision",
      stage.origin, results[kBestConductor] / results[kPoorestConductor],
      of_steps ? "rounding would spoil the steps"
               : "the flows through the boundaries are lost in the rounding of T",
      clock.time));
}

}  // namespace quench::heat

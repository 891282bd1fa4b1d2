#include "solvers/heat/evolution/step_trial.hpp"

#include <cmath>

namespace quench::heat {

namespace {

constexpr ResultName kErrorSum{"error"};
constexpr ResultName kErrorCells{"counted"};
constexpr ResultName kWorstError{"worst_error"};
constexpr ResultName kGreatestChange{"greatest_change"};

}  // namespace

// A melting front has a kink in some cell at every step, which would dominate any mean but that of
// the absolute values.
Reductions ErrorNorm::reductions(const Expr& error, const Expr& change) const {
  return {sum_of(kErrorSum, has_kinks_ ? abs(error) : square(error)), sum_of(kErrorCells, 1),
          max_of(kWorstError, abs(error)), max_of(kGreatestChange, abs(change))};
}

double ErrorNorm::operator()(const Results& results) const {
  constexpr double kWorstCellOfFront = 500;
  const double mean = results[kErrorSum] / results[kErrorCells];
  // The mean comes first, so that its NaN survives.
  return std::max(has_kinks_ ? mean : std::sqrt(mean),
                  results[kWorstError] / (has_kinks_ ? kWorstCellOfFront : kWorstCell));
}

bool ErrorNorm::is_rough(const Results& results) {
  constexpr double kSmallShare = 0.05;
  return !(results[kWorstError] <= kSmallShare * results[kGreatestChange]);
}

}  // namespace quench::heat

#include "solvers/gpe/line_search.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace quench::gpe {
namespace {

struct Trial {
  double distance;
  double slope;
};

double secant_root(const Trial& a, const Trial& b) {
  return a.distance - a.slope * (b.distance - a.distance) / (b.slope - a.slope);
}

}  // namespace

double first_minimum(const std::function<double(double)>& slope_at, double first_slope,
                     double guess) {
  constexpr double kAboveRounding = 1e-4;
  constexpr double kStraight = 3e-3;  // up to here, the slope is taken as linear
  constexpr double kStride = 0.1;
  constexpr double kFarthest = 4;
  constexpr double kFlatEnough = 0.1;
  constexpr int kMostTrials = 30;

  Trial below{0, first_slope};
  std::optional<Trial> above;
  double distance = std::clamp(guess, kAboveRounding, kStride);
  for (int trials = 0; trials < kMostTrials; ++trials) {
    const Trial trial{distance, slope_at(distance)};
    double root = secant_root(below, trial);
    if (trial.slope < 0) {
      below = trial;
    } else {
      above = trial;
    }
    if (above && trial.slope < 0) root = secant_root(below, *above);
    const double limit = above ? above->distance : distance + std::max(kStride, distance / 2);
    const bool is_inside = root >= below.distance && root <= limit;
    const bool is_flat = std::fabs(trial.slope) <= kFlatEnough * -first_slope;
    if (is_inside && std::max(distance, root) <= kStraight) return root;
    if (is_flat) return is_inside && root <= 1.5 * distance ? root : distance;
    if (below.distance >= kFarthest) break;
    const double margin = above ? (limit - below.distance) / 10 : 0;
    distance = is_inside ? std::clamp(root, below.distance + margin, limit - margin)
                         : std::min(4 * distance, above ? (below.distance + limit) / 2 : limit);
  }
  return below.distance;
}

}  // namespace quench::gpe

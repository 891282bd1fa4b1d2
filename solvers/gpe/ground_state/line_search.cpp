#include "solvers/gpe/ground_state/line_search.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace quench::gpe {
namespace {

constexpr double kStride = 0.1;  // the longest first trial, and how far a short one may be extended

struct Trial {
  double distance;
  double slope;
};

double secant_root(const Trial& a, const Trial& b) {
  return a.distance - a.slope * (b.distance - a.distance) / (b.slope - a.slope);
}

// The minimum lies beyond `below`, and before `above` if a trial has found that.
struct Bracket {
  Trial below;
  Trial above{};

  [[nodiscard]] bool is_closed() const { return above.distance > 0; }

  [[nodiscard]] double limit() const {
    return is_closed() ? above.distance : below.distance + std::max(kStride, below.distance / 2);
  }

  // Adds a trial, and gives the secant's root, if that is within the limit.
  std::optional<double> narrow(const Trial& trial) {
    const Trial earlier = below;
    (trial.slope < 0 ? below : above) = trial;
    const double root = secant_root(below, is_closed() ? above : earlier);
    return root >= below.distance && root <= limit() ? std::optional(root) : std::nullopt;
  }

  [[nodiscard]] double next_trial(std::optional<double> root) const {
    if (!is_closed()) return root.value_or(std::min(4 * below.distance, limit()));
    const double margin = (limit() - below.distance) / 10;
    return std::clamp(root.value_or(0), below.distance + margin, limit() - margin);
  }
};

}  // namespace

double first_minimum(const std::function<double(double)>& slope_at, double first_slope,
                     double guess) {
  constexpr double kAboveRounding = 1e-4;
  constexpr double kStraight = 3e-3;  // up to here, the slope is taken as linear
  constexpr double kFarthest = 4;
  constexpr double kFlatEnough = 0.1;
  constexpr int kMostTrials = 30;

  Bracket bracket{{0, first_slope}};
  double distance = std::clamp(guess, kAboveRounding, kStride);
  for (int trials = 0; trials < kMostTrials && bracket.below.distance < kFarthest; ++trials) {
    const double slope = slope_at(distance);
    const std::optional<double> root = bracket.narrow({distance, slope});
    if (root && std::max(distance, *root) <= kStraight) return *root;
    if (std::fabs(slope) <= kFlatEnough * -first_slope)
      return root && *root <= 1.5 * distance ? *root : distance;
    distance = bracket.next_trial(root);
  }
  return bracket.below.distance;
}

}  // namespace quench::gpe

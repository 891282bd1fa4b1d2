// Finds where a segment crosses the jumps of a SpatialFormula, and the normals of those jumps.
#include <algorithm>
#include <bit>
#include <cmath>

#include "solvers/averaging/spatial_formula.hpp"

namespace quench {

void SpatialFormula::evaluate_levels(const Point& point, std::vector<double>& levels) {
  levels_(coordinates_at(point));
  levels.resize(curves_.size());
  for (std::size_t i = 0; i < levels.size(); ++i) levels[i] = levels_[i];
}

// Regula falsi, with a bisection in every third step, because a level may itself jump.
double SpatialFormula::root_of(int level, const Point& from, const Point& to, Interval span,
                               Interval values) {
  constexpr double kPrecision = 1e-10;
  const double negligible = kPrecision * std::fabs(values.upper - values.lower);
  for (int step = 1; span.width() > kPrecision; ++step) {
    const double share = values.lower / (values.lower - values.upper);
    const bool bisects = (step > 4 && step % 3 != 0) || !std::isfinite(share);
    const double guess = span.lower + (bisects ? 0.5 : share) * span.width();
    levels_(coordinates_at(between(from, to, guess)));
    const double value = levels_[level];
    if (std::fabs(value) <= negligible) return guess;
    // The rule of Anderson and Bjorck scales the value at the end that stays.
    const bool is_low = (value < 0) == (values.lower < 0);
    const double scale = 1 - value / (is_low ? values.lower : values.upper);
    (is_low ? values.upper : values.lower) *= scale > 0 ? scale : 0.5;
    (is_low ? values.lower : values.upper) = value;
    (is_low ? span.lower : span.upper) = guess;
  }
  return (span.lower + span.upper) / 2;
}

void SpatialFormula::add_curved_crossings(const Point& from, const Point& to, Interval span,
                                          std::vector<Crossing>& found) {
  constexpr double kShortest = 0x1p-16;  // the bisection of a span whose ends show no jump
  constexpr double kGap = 0x1p-6;        // beside a root, where bounds cannot rule out another
  constexpr int kMostBounds = 400;
  std::vector<double> before;
  std::vector<double> after;
  std::vector<Interval> pending{{span.lower + kSliver, span.upper - kSliver}};
  for (int work = 0; work < std::ssize(pending) && work < kMostBounds; ++work) {
    const Interval part = pending[work];
    const Point start = between(from, to, part.lower);
    const Point end = between(from, to, part.upper);
    if (part.is_empty() || !is_curved_in(box_around(start, end))) continue;
    evaluate_levels(start, before);
    evaluate_levels(end, after);
    Interval roots = Interval::none();
    for (int level = 0; level < std::ssize(before); ++level) {
      if ((before[level] < 0) == (after[level] < 0) || std::isnan(before[level] + after[level]))
        continue;
      found.push_back({root_of(level, from, to, part, {before[level], after[level]}), -1, level});
      roots.include(found.back().at);
    }
    const double middle = (part.lower + part.upper) / 2;
    if (!roots.is_empty()) {
      pending.insert(pending.end(),
                     {{part.lower, roots.lower - kGap}, {roots.upper + kGap, part.upper}});
    } else if (part.width() > kShortest) {
      pending.insert(pending.end(), {{part.lower, middle}, {middle, part.upper}});
    } else {
      found.push_back({middle});
    }
  }
}

std::vector<SpatialFormula::Crossing> SpatialFormula::crossings(const Point& from,
                                                                const Point& to) {
  std::vector<Crossing> found;
  for (int axis = 0; axis < kAxes; ++axis) {
    const auto [lower, upper] = std::minmax(from[axis], to[axis]);
    for (const double plane : planes_within(axis, {lower, upper}))
      found.push_back({(plane - from[axis]) / (to[axis] - from[axis]), axis});
  }
  std::ranges::sort(found, {}, &Crossing::at);
  if (curves_.empty()) return found;
  const std::size_t planes = found.size();
  for (std::size_t i = 0; i <= planes; ++i)
    add_curved_crossings(from, to, {i > 0 ? found[i - 1].at : 0, i < planes ? found[i].at : 1},
                         found);
  std::ranges::sort(found, {}, [](const Crossing& c) { return std::pair(c.at, c.level); });
  const auto are_one = [](const Crossing& a, const Crossing& b) {
    return b.at - a.at < 8 * kSliver;
  };
  found.erase(std::ranges::unique(found, are_one).begin(), found.end());
  return found;
}

std::vector<SpatialFormula::Crossing> SpatialFormula::ends_of_pieces(const Point& from,
                                                                     const Point& to) {
  std::vector<Crossing> ends = crossings(from, to);
  ends.push_back({1});
  return ends;
}

Point SpatialFormula::normal_at(const Crossing& crossing, const Point& from, const Point& to) {
  Point along{to[0] - from[0], to[1] - from[1], to[2] - from[2]};
  const double length = distance_between(from, to);
  Point normal{};
  if (crossing.plane >= 0) normal[crossing.plane] = 1;
  // The differences are taken beside the crossing, because the level may itself jump there.
  const Point beside = between(from, to, crossing.at + 1e-4);
  for (int axis = 0; axis < kAxes && crossing.level >= 0; ++axis) {
    for (const int side : {-1, 1}) {
      if (!(curved_axes_ & axis_bit(axis))) continue;
      Point point = beside;
      point[axis] += side * 1e-6 * length;
      levels_(coordinates_at(point));
      normal[axis] += side * levels_[crossing.level];
    }
  }
  if (!std::isnormal(std::hypot(normal[0], normal[1], normal[2]))) normal = along;
  const double sign = dot(normal, along);
  const double norm = std::copysign(std::hypot(normal[0], normal[1], normal[2]), sign);
  for (double& part : normal) part /= norm;
  return normal;
}

int SpatialFormula::axis_across(const Box& box) {
  over(box);
  std::size_t curve = 0;
  while (curve < curves_.size() &&
         bounds_[roots_.size() + curve].switching != formula::Switching::kJump)
    ++curve;
  int best = std::countr_zero(curved_axes_);
  double steepest = -1;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (!(curved_axes_ & axis_bit(axis)) || box[axis].is_point()) continue;
    double change = 0;
    for (const Box& half : halves_of(box, axis)) {
      levels_(coordinates_at(centre_of(half)));
      change = levels_[curve] - change;
    }
    // The margin breaks a tie in the same way on either side of a plane of symmetry.
    if (steepest >= 0 && !(std::fabs(change) > (1 + 1e-6) * steepest)) continue;
    steepest = std::isnan(change) ? 0 : std::fabs(change);
    best = axis;
  }
  return best;
}

}  // namespace quench

#include "solvers/problem/lobes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace quench {
namespace {

// A sample's weight in the trapezoidal rule.
double length_around(const std::vector<double>& places, std::size_t i) {
  return (places[std::min(i + 1, places.size() - 1)] - places[i == 0 ? 0 : i - 1]) / 2;
}

// The indices of the alternating extremes. The first and the last are not followed by a turn.
std::vector<std::size_t> turning_points(const std::vector<double>& values, double least_height) {
  std::vector<std::size_t> turns;
  std::size_t lowest = 0;
  std::size_t highest = 0;
  int direction = 0;
  for (std::size_t i = 1; i < values.size(); ++i) {
    if (values[i] > values[highest]) highest = i;
    if (values[i] < values[lowest]) lowest = i;
    if (direction <= 0 && values[i] - values[lowest] > least_height) {
      turns.push_back(lowest);
      highest = i;
      direction = 1;
    } else if (direction >= 0 && values[highest] - values[i] > least_height) {
      turns.push_back(highest);
      lowest = i;
      direction = -1;
    }
  }
  turns.push_back(direction > 0 ? highest : lowest);
  return turns;
}

// Where the curve first passes `level` on its way from one extreme to the next.
double crossing(const Curve& curve, std::size_t from, std::size_t to, double level) {
  const bool is_above = curve.values[from] > level;
  std::size_t inner = from;
  std::size_t outer = from;
  while (outer != to && (curve.values[outer] > level) == is_above) {
    inner = outer;
    outer = to > from ? outer + 1 : outer - 1;
  }
  const double share = (level - curve.values[inner]) / (curve.values[outer] - curve.values[inner]);
  return std::lerp(curve.places[inner], curve.places[outer], share);
}

}  // namespace

double Curve::median() const {
  std::vector<std::size_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return values[i]; });
  double length = 0;
  for (const std::size_t i : order) {
    length += length_around(places, i);
    if (2 * length >= places.back() - places.front()) return values[i];
  }
  return 0;
}

double Curve::weight_above(double base) const {
  double sum = 0;
  for (std::size_t i = 0; i < values.size(); ++i)
    sum += length_around(places, i) * std::fabs(values[i] - base);
  return sum;
}

double Curve::power_above(double base) const {
  double sum = 0;
  for (std::size_t i = 0; i < values.size(); ++i)
    sum += length_around(places, i) * (values[i] - base) * (values[i] - base);
  return sum;
}

std::vector<Lobe> lobes_of(const Curve& curve, double least_height) {
  const std::vector<std::size_t> turns = turning_points(curve.values, least_height);
  std::vector<Lobe> lobes;
  for (std::size_t i = 1; i + 1 < turns.size(); ++i) {
    const double top = curve.values[turns[i]];
    const double rise = top - curve.values[turns[i - 1]];
    const double fall = top - curve.values[turns[i + 1]];
    const double height = std::fabs(rise) < std::fabs(fall) ? rise : fall;
    const double begin = crossing(curve, turns[i], turns[i - 1], top - height / 2);
    const double end = crossing(curve, turns[i], turns[i + 1], top - height / 2);
    const double before = i >= 2 ? curve.places[turns[i - 2]] : curve.places.front();
    const double after = i + 2 < turns.size() ? curve.places[turns[i + 2]] : curve.places.back();
    lobes.push_back({std::midpoint(begin, end), end - begin, top - height, height,
                     std::sqrt(rise * fall), (after - before) / 4});
  }
  return lobes;
}

}  // namespace quench

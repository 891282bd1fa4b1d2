#include "solvers/gpe/line_search.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace quench::gpe {

double EnergyOnCircle::at(double angle) const {
  const double s = std::sin(angle);
  const double c = std::cos(angle);
  return 2 * s * c * slope +
         s * s * (stiffness + 2 * c * c * gbb + 2 * s * c * gbd + s * s * gdd / 2);
}

double EnergyOnCircle::derivative(double angle) const {
  const double s = std::sin(angle);
  const double c = std::cos(angle);
  return 2 * (c * c - s * s) * (slope + 2 * s * c * gbb) + 2 * s * c * (stiffness + s * s * gdd) +
         2 * s * s * (3 * c * c - s * s) * gbd;
}

double EnergyOnCircle::first_minimum() const {
  constexpr double kLargestStride = 0.05;
  const double newton = -slope / std::fabs(stiffness + 2 * gbb);
  if (!(newton > 0)) return 0;
  double below = 0;
  double above = std::min(newton, kLargestStride);
  while (above < std::numbers::pi && derivative(above) < 0) {
    below = above;
    above += std::min(above, kLargestStride);
  }
  for (double middle = (below + above) / 2; below < middle && middle < above;
       middle = (below + above) / 2) {
    (derivative(middle) < 0 ? below : above) = middle;
  }
  return above;
}

}  // namespace quench::gpe

#include "solvers/gpe/interpolation.hpp"

#include <cmath>

namespace quench::gpe {
namespace {

constexpr int kNodes = Interpolation::kNodes;
constexpr double kRounding = 1e-9;  // of a cell

// psi is odd about a wall, and the density is even.
enum Parity : std::uint8_t { kOdd, kEven };

Interpolation::Weights lagrange_weights(double index, Index n, Boundary boundary) {
  const double first = std::floor(index) - 1;
  Interpolation::Weights weights;
  const double middle = static_cast<double>(n - 1) / 2;
  const bool on_a_face = std::fabs(index - middle) > middle + 0.5 - kRounding;
  if (boundary == Boundary::kWall && on_a_face) return weights;  // every variable is 0 there
  for (int i = 0; i < kNodes; ++i) {
    double weight = 1;
    for (int j = 0; j < kNodes; ++j) {
      if (j != i) weight *= (index - first - j) / (i - j);
    }
    const Index period = boundary == Boundary::kWall ? 2 * n : n;
    const Index node = ((static_cast<Index>(first) + i) % period + period) % period;
    const bool reflected = node >= n;
    auto& of_point = weights[reflected ? period - 1 - node : node];
    of_point[kOdd] += reflected ? -weight : weight;
    of_point[kEven] += weight;
  }
  return weights;
}

formula::Expr weight(Parity parity) {
  return Interpolation::weight(0, parity) * Interpolation::weight(1, parity) *
         Interpolation::weight(2, parity);
}

}  // namespace

Interpolation cubic_interpolation(const Domain& domain, const Boundaries& boundaries) {
  const formula::Value psi = domain.field(0);
  return {[points = domain.grid().points, boundaries](int axis, double index) {
            return lagrange_weights(index, points[axis], boundaries[axis]);
          },
          {weight(kOdd) * psi.re, weight(kOdd) * psi.im, weight(kEven) * abs_squared(psi)},
          [](std::span<const formula::Expr> sums) {
            return Variables{sums[0], sums[1], select(less(sums[2], 0), 0, sums[2])};
          }};
}

}  // namespace quench::gpe

#include "solvers/operators/smooth_symbols.hpp"

#include <array>
#include <cmath>
#include <numbers>

namespace quench {
namespace {

// The smooth symbols are polynomials in u = sin^2(k h / 2), whose power m reaches m points.
Expr half_angle_sine_squared(const Expr& waves_in_cell) {
  return square(unit_phase(waves_in_cell).im);
}

// The polynomial in u that interpolates a function of k h, in Newton's form. Chebyshev's nodes
// would spread the error evenly. These crowd towards the long waves, where a resolved state has its
// norm.
Expr interpolated(long double (*function)(long double), const Expr& u) {
  constexpr int kNodes = 12;
  constexpr long double kEdgeOfBand = 0.75;  // u at two thirds of the largest wavenumber
  std::array<long double, kNodes> nodes{};
  std::array<long double, kNodes> differences{};
  for (int i = 0; i < kNodes; ++i) {
    const long double angle = std::numbers::pi_v<long double> * (i + 0.5L) / (2 * kNodes);
    nodes[i] = kEdgeOfBand * std::pow(std::sin(angle), 3);
    differences[i] = function(2 * std::asin(std::sqrt(nodes[i])));
  }
  for (int order = 1; order < kNodes; ++order) {
    for (int i = kNodes - 1; i >= order; --i)
      differences[i] = (differences[i] - differences[i - 1]) / (nodes[i] - nodes[i - order]);
  }
  Expr sum = 0;
  for (int i = kNodes - 1; i >= 0; --i)
    sum = sum * (u - static_cast<double>(nodes[i])) + static_cast<double>(differences[i]);
  return sum;
}

}  // namespace

Expr smooth_square(const Expr& waves_in_cell) {
  const Expr u = half_angle_sine_squared(waves_in_cell);
  return u * interpolated([](long double kh) { return std::pow(kh / std::sin(kh / 2), 2); }, u);
}

Expr smooth_wavenumber(const Expr& waves_in_cell) {
  return unit_phase(2 * waves_in_cell).im *
         interpolated([](long double kh) { return kh / std::sin(kh); },
                      half_angle_sine_squared(waves_in_cell));
}

// The maximally flat filter: the chance of at most three failures in 19 trials of probability u.
Expr smooth_tail(const Expr& waves_in_cell) {
  constexpr int kFailures = 3;
  const Expr u = half_angle_sine_squared(waves_in_cell);
  Expr sum = 0;
  Expr term = 1;
  for (int failures = 0; failures <= kFailures; ++failures) {
    sum = sum * u + term;
    term =
        term * (1 - u) * (static_cast<double>(kReachOfSmoothSymbols - failures) / (failures + 1));
  }
  for (int power = kFailures; power < kReachOfSmoothSymbols; ++power) sum = sum * u;
  return sum;
}

}  // namespace quench

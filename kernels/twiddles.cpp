#include "kernels/twiddles.hpp"

#include <numbers>

namespace quench {
namespace {

std::complex<long double> precise_root(Index k, Index n) {
  const Index quarters = 4 * k / n;
  const long double angle = std::numbers::pi_v<long double> / 2 *
                            static_cast<long double>(4 * k % n) / static_cast<long double>(n);
  std::complex<long double> root = std::polar(1.0L, -angle);
  for (Index i = 0; i < quarters % 4; ++i) root = {root.imag(), -root.real()};
  return root;
}

}  // namespace

std::complex<double> root_of_unity(Index k, Index n) {
  return static_cast<std::complex<double>>(precise_root(k, n));
}

std::vector<std::complex<double>> sine_mixing_factors(Index n) {
  std::vector<std::complex<double>> factors(n);
  for (Index k = 0; k < n; ++k)
    factors[k] = precise_root(k, 4 * n) / std::numbers::sqrt2_v<long double>;
  return factors;
}

}  // namespace quench

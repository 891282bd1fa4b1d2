#include "kernels/cuda/twiddle_tables.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <span>

#include "kernels/cuda/device/arguments.cuh"
#include "kernels/twiddles.hpp"

namespace quench::cuda {
namespace {

template <class Real>
std::vector<std::byte> to_bytes(const std::vector<std::complex<double>>& table) {
  const std::vector<std::complex<Real>> rounded(table.begin(), table.end());
  const auto bytes = std::as_bytes(std::span(rounded));
  return {bytes.begin(), bytes.end()};
}

std::array<float, 3> floats_around(double value) {
  const auto nearest = static_cast<float>(value);
  return {std::nextafter(nearest, -2.0F), nearest, std::nextafter(nearest, 2.0F)};
}

// What twiddled_butterfly() loads, for each fraction f = 0, 1 / fractions, ... in turn. A power of
// two needs exp(-2 pi i (k + f) / size) for each level's size and k below a quarter of that; any
// other radix needs exp(-2 pi i j f / radix) for each input j but the first.
std::vector<std::complex<double>> stage_twiddles(int radix, Index fractions, Precision precision) {
  std::vector<std::complex<double>> table;
  for (Index i = 0; i < device::twiddle_count(radix); ++i) {
    const auto quarter = static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(i)));
    const Index size = std::max(4 * quarter, Index{2});
    for (Index f = 0; f < fractions; ++f) {
      table.push_back(device::is_power_of_two(radix)
                          ? rounded_root((i - quarter) * fractions + f, size * fractions, precision)
                          : rounded_root((i + 1) * f, radix * fractions, precision));
    }
  }
  return table;
}

}  // namespace

std::complex<double> rounded_root(Index k, Index n, Precision precision) {
  const std::complex<double> root = root_of_unity(k, n);
  if (precision == Precision::kDouble) return root;
  const auto off_circle = [](std::complex<double> z) { return std::fabs(norm(z) - 1); };
  std::complex<double> best = std::complex<float>(root);
  for (const float re : floats_around(root.real())) {
    for (const float im : floats_around(root.imag())) {
      if (off_circle({re, im}) < off_circle(best)) best = {re, im};
    }
  }
  return best;
}

std::vector<std::byte> twiddle_table(const SweepShape& shape, Basis basis, Precision precision) {
  std::vector<std::complex<double>> table;
  Index done = 1;
  for (const int radix : shape.radices) {
    std::ranges::copy(stage_twiddles(radix, done, precision), std::back_inserter(table));
    done *= radix;
    std::ranges::transform(stage_twiddles(radix, shape.length() / done, precision),
                           std::back_inserter(table), [](auto root) { return conj(root); });
  }
  if (basis == Basis::kSine) {
    const std::vector<std::complex<double>> mixing = sine_mixing_factors(shape.length());
    table.insert(table.end(), mixing.begin(), mixing.end());
  }
  return precision == Precision::kDouble ? to_bytes<double>(table) : to_bytes<float>(table);
}

}  // namespace quench::cuda

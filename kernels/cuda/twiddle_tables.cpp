#include "kernels/cuda/twiddle_tables.hpp"

#include <array>
#include <cmath>
#include <span>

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
  Index remaining = shape.length();
  for (const int radix : std::span(shape.radices).first(shape.radices.size() - 1)) {
    for (Index r = 0; r < radix; ++r) {
      for (Index place = 0; place < remaining / radix; ++place) {
        table.push_back(rounded_root(r * place, remaining, precision));
      }
    }
    remaining /= radix;
  }
  if (basis == Basis::kSine) {
    const std::vector<std::complex<double>> mixing = sine_mixing_factors(shape.length());
    table.insert(table.end(), mixing.begin(), mixing.end());
  }
  return precision == Precision::kDouble ? to_bytes<double>(table) : to_bytes<float>(table);
}

}  // namespace quench::cuda

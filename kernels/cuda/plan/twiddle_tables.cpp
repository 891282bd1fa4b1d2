#include "kernels/cuda/plan/twiddle_tables.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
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

using Roots = std::vector<std::complex<double>>;

// What twiddled_butterfly() loads at each stage, for each fraction f = 0, 1 / fractions, ... in
// turn. A power of two needs exp(-2 pi i (k + f) / size) for each level's size and k below a
// quarter of that; any other radix needs exp(-2 pi i j f / radix) for each input j but the first.
//
// A value meets one twiddle of each level, so each is rounded to take back the earlier ones'
// excess.
template <class Radices>
std::vector<Roots> stage_twiddles(const Radices& radices, Precision precision) {
  std::vector<Roots> stages;
  std::vector<double> excess{0};  // the error so far in the squared moduli, periodic in the index
  Index fractions = 1;
  for (const int radix : radices) {
    Roots& table = stages.emplace_back();
    for (int size = 2; size <= radix && device::is_power_of_two(radix); size *= 2) {
      std::vector<double> sums(std::max(size / 4, 1) * fractions);
      for (Index i = 0; i < std::ssize(sums); ++i) {
        const double earlier = excess[i % excess.size()];
        table.push_back(rounded_root(i, size * fractions, precision, earlier));
        sums[i] = earlier + norm(table.back()) - 1;
      }
      if (fractions > 1) excess = sums;  // the first stage uses constants, not this table
    }
    for (Index j = 1; j < radix && !device::is_power_of_two(radix); ++j) {
      for (Index f = 0; f < fractions; ++f)
        table.push_back(rounded_root(j * f, radix * fractions, precision));
    }
    fractions *= radix;
  }
  return stages;
}

}  // namespace

std::complex<double> rounded_root(Index k, Index n, Precision precision, double excess) {
  const std::complex<double> root = root_of_unity(k, n);
  if (precision == Precision::kDouble) return root;
  const auto off_circle = [=](std::complex<double> z) { return std::fabs(norm(z) - 1 + excess); };
  std::complex<double> best = std::complex<float>(root);
  for (const float re : floats_around(root.real())) {
    for (const float im : floats_around(root.imag())) {
      if (off_circle({re, im}) < off_circle(best)) best = {re, im};
    }
  }
  return best;
}

std::vector<std::byte> twiddle_table(const SweepPlan& plan, Basis basis, Precision precision) {
  const std::vector<Roots> forward = stage_twiddles(plan.radices, precision);
  const std::vector<Roots> inverse = stage_twiddles(std::views::reverse(plan.radices), precision);
  Roots table;
  for (std::size_t stage = 0; stage < forward.size(); ++stage) {
    std::ranges::copy(forward[stage], std::back_inserter(table));
    std::ranges::transform(inverse[inverse.size() - 1 - stage], std::back_inserter(table),
                           [](auto root) { return conj(root); });
  }
  if (basis == Basis::kSine) {
    const std::vector<std::complex<double>> mixing = sine_mixing_factors(plan.length());
    table.insert(table.end(), mixing.begin(), mixing.end());
  }
  return precision == Precision::kDouble ? to_bytes<double>(table) : to_bytes<float>(table);
}

}  // namespace quench::cuda

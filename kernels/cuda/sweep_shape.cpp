#include "kernels/cuda/sweep_shape.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "kernels/cuda/device/arguments.cuh"

namespace quench::cuda {
namespace {

using device::kWarp;

constexpr int kShortest = 16;
constexpr int kLongest = 4096;
constexpr int kMaxStages = 5;
constexpr int kMaxBlockThreads = 1024;
constexpr int kRegistersPerMultiprocessor = 65536;
constexpr Index kStaticSharedBytes = 9 << 10;  // the most that a block's totals and the driver take
constexpr std::array kRadices{20, 16, 15, 12, 10, 9, 8, 6, 5, 4, 3, 2};

// Every way to write `rest` as a product of radices, none larger than the one before.
void factorise(int rest, std::vector<int>& radices, std::vector<std::vector<int>>& found) {
  if (rest == 1 && radices.size() > 1) found.push_back(radices);
  if (radices.size() == kMaxStages) return;
  for (const int radix : kRadices) {
    if (rest % radix != 0 || (!radices.empty() && radix > radices.back())) continue;
    radices.push_back(radix);
    factorise(rest / radix, radices, found);
    radices.pop_back();
  }
}

// Work a point, counting the threads that a stage leaves idle.
double cost(const SweepShape& shape, int comfortable_elements) {
  constexpr double kExchange = 3;  // in units of one radix-2 level
  const int n = shape.length();
  double total = 0;
  for (const int radix : shape.radices) {
    const auto slots =
        static_cast<double>(ceil_div(n / radix, shape.threads) * shape.threads * radix);
    total += slots / n * (std::log2(radix) + kExchange);
  }
  const double crowding = static_cast<double>(shape.elements()) / comfortable_elements;
  return total * std::max(1.0, crowding) + 0.01 * crowding;
}

int registers_needed(const SweepShape& shape, Precision precision) {
  return precision == Precision::kDouble ? 32 + 6 * shape.elements() : 16 + 3 * shape.elements();
}

}  // namespace

int SweepShape::length() const {
  return std::reduce(radices.begin(), radices.end(), 1, std::multiplies{});
}

int SweepShape::elements() const {
  Index most = 0;
  for (const int radix : radices)
    most = std::max(most, ceil_div(length() / radix, threads) * radix);
  return static_cast<int>(most);
}

int SweepShape::block_threads() const {
  return static_cast<int>(ceil_div(Index{threads} * lines, kWarp)) * kWarp;
}

Index SweepShape::shared_bytes(Precision precision) const {
  return Index{lines} * line_pitch() * ArrayType{true, precision}.element_bytes();
}

std::optional<SweepShape> choose_shape(const SweepSpec& spec, const DeviceLimits& limits) {
  if (spec.length < kShortest || spec.length > kLongest) return std::nullopt;
  const int n = static_cast<int>(spec.length);
  std::vector<std::vector<int>> factorisations;
  std::vector<int> radices;
  factorise(n, radices, factorisations);

  // A small grid cannot fill the card, so there each line is spread over more threads.
  const Index points_per_multiprocessor = spec.lines * n / limits.multiprocessors;
  const int comfortable_elements = points_per_multiprocessor < 1024   ? 4
                                   : points_per_multiprocessor < 4096 ? 8
                                                                      : 16;
  std::optional<SweepShape> best;
  for (const std::vector<int>& candidate : factorisations) {
    for (const int radix : candidate) {
      const SweepShape shape{candidate, n / radix};
      if (shape.threads > kMaxBlockThreads / 2) continue;
      if (!best || cost(shape, comfortable_elements) < cost(*best, comfortable_elements))
        best = shape;
    }
  }
  if (!best) return std::nullopt;

  SweepShape& shape = *best;
  const int registers = registers_needed(shape, spec.arithmetic);
  const auto blocks_that_fit = [&] {
    const Index shared = shape.shared_bytes(spec.arithmetic) + kStaticSharedBytes;
    if (shared > limits.shared_bytes_per_block || shape.block_threads() > kMaxBlockThreads)
      return 0;
    return std::min({kRegistersPerMultiprocessor / (registers * shape.block_threads()),
                     limits.threads_per_multiprocessor / shape.block_threads(),
                     static_cast<int>(limits.shared_bytes_per_multiprocessor /
                                      (shared - kStaticSharedBytes + 1024))});
  };
  const int run =
      spec.axis == 0 ? 1 : 128 / static_cast<int>(ArrayType{true, spec.arithmetic}.element_bytes());
  shape.lines = run;
  while (shape.lines * shape.threads < 128) shape.lines *= 2;
  while (shape.lines > 1 &&
         (blocks_that_fit() < (shape.lines > 2 ? 2 : 1) ||
          (shape.lines > 2 && spec.lines / shape.lines < limits.multiprocessors * 9 / 10)))
    shape.lines /= 2;
  shape.blocks = std::min(blocks_that_fit(), 16);
  return shape.blocks > 0 ? best : std::nullopt;
}

}  // namespace quench::cuda

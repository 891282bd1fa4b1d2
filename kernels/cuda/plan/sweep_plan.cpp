#include "kernels/cuda/plan/sweep_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "kernels/cuda/device/arguments.cuh"

namespace quench::cuda {
namespace {

using device::kWarp;

constexpr int kMaxStages = 5;
constexpr int kMostHeld = 40;  // values in a thread's registers
constexpr int kMaxBlockThreads = 1024;
constexpr Index kTotalsSharedBytes = kMaxReductions * kMaxBlockThreads / kWarp * sizeof(double);
constexpr std::array kRadices{32, 30, 27, 25, 24, 20, 18, 16, 15, 12, 10, 9, 8, 6, 5, 4, 3, 2};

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

// Work a point, counting the threads that a stage leaves idle. The weights fit times on an H100.
double cost(const SweepShape& shape, int most_elements) {
  constexpr double kExchange = 5;        // in units of one radix-2 level
  constexpr double kPerElement = 0.004;  // registers crowd out other threads
  const int n = shape.length();
  double total = 0;
  for (const int radix : shape.radices) {
    const auto slots =
        static_cast<double>(ceil_div(n / radix, shape.threads) * shape.threads * radix);
    total += slots / n * std::log2(radix) + (1 + slots / n) / 2 * kExchange;
  }
  const double held = shape.elements() * shape.carried;
  return total * (1 + kPerElement * held) * std::max(1.0, held / most_elements);
}

// A small grid cannot fill the card, so there each line is spread over more threads.
int most_elements(const SweepSpec& spec, const DeviceLimits& limits) {
  const Index points_per_multiprocessor =
      spec.lines * spec.length * spec.most_carried() / limits.multiprocessors;
  if (points_per_multiprocessor < 1024) return 4;
  if (points_per_multiprocessor < 4096) return 8;
  // Sums and the sine transform need registers of their own.
  return spec.basis == Basis::kSine || !spec.folds().empty() ? 20 : kRadices.front();
}

std::optional<SweepShape> cheapest_stages(int length, int carried, int most_elements) {
  std::vector<std::vector<int>> factorisations;
  std::vector<int> radices;
  factorise(length, radices, factorisations);
  std::optional<SweepShape> best;
  for (const std::vector<int>& candidate : factorisations) {
    for (const int radix : candidate) {
      const SweepShape shape{.radices = candidate, .threads = length / radix, .carried = carried};
      if (shape.threads > kMaxBlockThreads / 2 || shape.elements() > kRadices.front() ||
          shape.elements() * carried > kMostHeld)
        continue;
      if (!best || cost(shape, most_elements) < cost(*best, most_elements)) best = shape;
    }
  }
  // The two largest go at the ends, where one direction needs no twiddles.
  if (best)
    std::ranges::rotate(best->radices.begin() + 1, best->radices.begin() + 2, best->radices.end());
  return best;
}

// Each direction's first stage has no twiddles.
int registers_for_twiddles(const SweepShape& shape, Precision precision) {
  const auto of_stage = [&](int radix) {
    return ceil_div(shape.length() / radix, shape.threads) * device::twiddle_count(radix);
  };
  Index twiddles = -of_stage(shape.radices.front()) - of_stage(shape.radices.back());
  for (const int radix : shape.radices) twiddles += 2 * of_stage(radix);
  return static_cast<int>(twiddles) * (precision == Precision::kDouble ? 4 : 2);
}

// What a thread needs so as not to spill, as ptxas reports it for the split step.
int registers_needed(const SweepShape& shape, const SweepSpec& spec) {
  const int elements = shape.elements() * shape.carried;
  const int plain = spec.arithmetic == Precision::kSingle
                        ? 16 + 3 * elements
                        : std::min(32 + 6 * elements, 48 + 5 * elements);
  const int kept = shape.keeps_twiddles ? registers_for_twiddles(shape, spec.arithmetic) : 0;
  return plain + kept + (spec.basis == Basis::kSine && elements < 16 ? 16 : 0);
}

}  // namespace

int resident_blocks(const SweepShape& shape, const SweepSpec& spec, const DeviceLimits& limits) {
  constexpr int kMostBlocks = 16;
  constexpr int kPartitions = 4;  // of a multiprocessor, each with registers of its own
  constexpr int kRegistersPerPartition = 16384;
  const Index shared = shape.shared_bytes(spec.arithmetic);
  const int threads = shape.block_threads();
  if (shared + DeviceLimits::kDriversSharedBytes + kTotalsSharedBytes >
          limits.shared_bytes_per_block ||
      threads > kMaxBlockThreads) {
    return 0;
  }
  const int warps = kRegistersPerPartition / (kWarp * registers_needed(shape, spec)) * kPartitions;
  return std::min({std::min(warps * kWarp, limits.threads_per_multiprocessor) / threads,
                   kMostBlocks, limits.blocks_that_fit(shared)});
}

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
  return std::max(static_cast<int>(ceil_div(Index{threads} * lines, kWarp)) * kWarp,
                  least_block_threads);
}

Index SweepShape::shared_bytes(Precision precision) const {
  return Index{lines} * carried * line_pitch() * ArrayType{true, precision}.element_bytes();
}

std::string SweepShape::name() const {
  return fmt::format("{} lines of {} threads, {} blocks", lines, threads, blocks);
}

std::optional<SweepShape> choose_shape(const SweepSpec& spec, const DeviceLimits& limits) {
  if (spec.length < kShortestFused || spec.length > kLongestFused) return std::nullopt;
  std::optional<SweepShape> shape = cheapest_stages(
      static_cast<int>(spec.length), spec.most_carried(), most_elements(spec, limits));
  if (!shape) return std::nullopt;

  // Neighbouring lines along y or z should fill a cache line, and must fill a sector of one.
  constexpr int kSectorBytes = 32;
  const auto per_sector =
      static_cast<int>(kSectorBytes / ArrayType{true, spec.arithmetic}.element_bytes());
  const int fewest = spec.axis == 0 ? 1 : per_sector;
  shape->lines = spec.axis == 0 ? std::max(1, 64 * per_sector / shape->threads) : 4 * per_sector;
  while (shape->lines * shape->threads < 64) shape->lines *= 2;

  // Fewer lines, until blocks can overlap each other's loads and every multiprocessor has work.
  const auto resident = [&] { return resident_blocks(*shape, spec, limits); };
  const auto too_many = [&] {
    if (shape->lines <= fewest) return resident() == 0;
    return resident() < 2 || (shape->block_threads() > kWarp &&
                              spec.lines / shape->lines < limits.multiprocessors * 9 / 10);
  };
  while (shape->lines > 1 && too_many()) shape->lines /= 2;
  const Index launched = ceil_div(spec.lines, Index{shape->lines} * limits.multiprocessors);
  shape->blocks = static_cast<int>(std::min<Index>(resident(), launched));
  if (shape->blocks == 0) return std::nullopt;

  SweepShape keeping = *shape;
  keeping.keeps_twiddles = true;
  const bool has_room = registers_needed(keeping, spec) <= kMostRegisters &&
                        resident_blocks(keeping, spec, limits) >= launched;
  return has_room ? keeping : shape;
}

std::vector<SweepShape> alternatives_to(const SweepShape& shape, const SweepSpec& spec,
                                        const DeviceLimits& limits) {
  std::vector<SweepShape> all{shape};
  if (!spec.folds().empty()) return all;  // the order of a sum follows the shape
  std::set<int> thread_counts;
  for (const int radix : shape.radices) thread_counts.insert(shape.length() / radix);
  for (const int threads : thread_counts) {
    for (const int lines : {shape.lines / 2, shape.lines, 2 * shape.lines}) {
      SweepShape other = shape;
      other.threads = threads;
      other.lines = lines;
      other.keeps_twiddles = shape.keeps_twiddles && threads >= shape.threads;
      if (lines == 0 || other.elements() * other.carried > kMostHeld) continue;
      const int resident = resident_blocks(other, spec, limits);
      for (const int blocks : std::set{resident, resident * 3 / 4}) {
        other.blocks = blocks;
        if (blocks > 0 && other.name() != shape.name()) all.push_back(other);
      }
    }
  }
  return all;
}

}  // namespace quench::cuda

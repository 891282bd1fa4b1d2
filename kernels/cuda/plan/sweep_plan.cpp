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
constexpr int kMostValuesInRegisters = 40;  // the complex values that a thread can hold
constexpr int kMaxBlockThreads = 1024;
constexpr Index kReductionSharedBytes = kMaxReductions * kMaxBlockThreads / kWarp * sizeof(double);
constexpr std::array kRadices{32, 30, 27, 25, 24, 20, 18, 16, 15, 12, 10, 9, 8, 6, 5, 4, 3, 2};

// Finds every way to write `rest` as a product of radices, none larger than the one before.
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

// The work for each point, counting the threads that a stage leaves idle. The weights fit times on
// an H100.
double cost(const SweepPlan& plan, int most_elements) {
  constexpr double kExchange = 5;        // an exchange's cost, in radix-2 levels
  constexpr double kPerElement = 0.004;  // more registers lower the occupancy
  const int n = plan.length();
  double total = 0;
  for (const int radix : plan.radices) {
    const auto slots =
        static_cast<double>(ceil_div(n / radix, plan.threads) * plan.threads * radix);
    total += slots / n * std::log2(radix) + (1 + slots / n) / 2 * kExchange;
  }
  const double held = plan.elements() * plan.carried;
  return total * (1 + kPerElement * held) * std::max(1.0, held / most_elements);
}

// The most elements that a thread should hold. A small grid cannot fill the card, so there each
// line is spread over more threads.
int most_elements(const SweepSpec& spec, const DeviceLimits& limits) {
  const Index points_per_multiprocessor =
      spec.all_lines() * spec.length * spec.most_carried() / limits.multiprocessors;
  if (points_per_multiprocessor < 1024) return 4;
  if (points_per_multiprocessor < 4096) return 8;
  // Sums and the sine transform need registers of their own.
  return spec.basis == Basis::kSine || !spec.reduce_ops().empty() ? 20 : kRadices.front();
}

std::optional<SweepPlan> cheapest_stages(int length, int carried, int most_elements) {
  std::vector<std::vector<int>> factorisations;
  std::vector<int> radices;
  factorise(length, radices, factorisations);
  std::optional<SweepPlan> best;
  for (const std::vector<int>& candidate : factorisations) {
    for (const int radix : candidate) {
      const SweepPlan plan{.radices = candidate, .threads = length / radix, .carried = carried};
      if (plan.threads > kMaxBlockThreads / 2 || plan.elements() > kRadices.front() ||
          plan.elements() * carried > kMostValuesInRegisters)
        continue;
      if (!best || cost(plan, most_elements) < cost(*best, most_elements)) best = plan;
    }
  }
  // The two largest radices go at the ends, where one direction needs no twiddles.
  if (best)
    std::ranges::rotate(best->radices.begin() + 1, best->radices.begin() + 2, best->radices.end());
  return best;
}

// The registers that preloaded twiddles take. The first stage of each direction has none.
int registers_for_twiddles(const SweepPlan& plan, Precision precision) {
  const auto of_stage = [&](int radix) {
    return ceil_div(plan.length() / radix, plan.threads) * device::twiddle_count(radix);
  };
  Index twiddles = -of_stage(plan.radices.front()) - of_stage(plan.radices.back());
  for (const int radix : plan.radices) twiddles += 2 * of_stage(radix);
  return static_cast<int>(twiddles) * (precision == Precision::kDouble ? 4 : 2);
}

// The registers that a thread needs so as not to spill, fitted to what ptxas reports for the split
// step.
int registers_needed(const SweepPlan& plan, const SweepSpec& spec) {
  const int elements = plan.elements() * plan.carried;
  const int plain = spec.arithmetic == Precision::kSingle
                        ? 16 + 3 * elements
                        : std::min(32 + 6 * elements, 48 + 5 * elements);
  const int preloaded = plan.preloads_twiddles ? registers_for_twiddles(plan, spec.arithmetic) : 0;
  return plain + preloaded + (spec.basis == Basis::kSine && elements < 16 ? 16 : 0);
}

}  // namespace

int occupancy(const SweepPlan& plan, const SweepSpec& spec, const DeviceLimits& limits) {
  constexpr int kMostBlocks = 16;
  constexpr int kPartitions = 4;  // each part of a multiprocessor has its own registers
  constexpr int kRegistersPerPartition = 16384;
  const Index shared = plan.shared_bytes(spec.arithmetic);
  const int threads = plan.block_threads();
  if (shared + DeviceLimits::kDriversSharedBytes + kReductionSharedBytes >
          limits.shared_bytes_per_block ||
      threads > kMaxBlockThreads) {
    return 0;
  }
  const int warps = kRegistersPerPartition / (kWarp * registers_needed(plan, spec)) * kPartitions;
  return std::min({std::min(warps * kWarp, limits.threads_per_multiprocessor) / threads,
                   kMostBlocks, limits.blocks_that_fit(shared)});
}

int SweepPlan::length() const {
  return std::reduce(radices.begin(), radices.end(), 1, std::multiplies{});
}

int SweepPlan::elements() const {
  Index most = 0;
  for (const int radix : radices)
    most = std::max(most, ceil_div(length() / radix, threads) * radix);
  return static_cast<int>(most);
}

int SweepPlan::block_threads() const {
  return std::max(static_cast<int>(ceil_div(Index{threads} * lines, kWarp)) * kWarp,
                  least_block_threads);
}

Index SweepPlan::blocks_for(Index lines_of_member, Index members, bool reduces) const {
  return reduces ? members * ceil_div(lines_of_member, lines)
                 : ceil_div(members * lines_of_member, lines);
}

Index SweepPlan::shared_bytes(Precision precision) const {
  return Index{lines} * carried * line_pitch() * ArrayType{true, precision}.element_bytes();
}

std::string SweepPlan::name() const {
  return fmt::format("{} lines of {} threads, {} blocks", lines, threads, blocks);
}

std::optional<SweepPlan> plan_sweep(const SweepSpec& spec, const DeviceLimits& limits) {
  if (spec.length < kShortestFused || spec.length > kLongestFused) return std::nullopt;
  std::optional<SweepPlan> plan = cheapest_stages(static_cast<int>(spec.length),
                                                  spec.most_carried(), most_elements(spec, limits));
  if (!plan) return std::nullopt;

  // Neighbouring lines along y or z should fill a cache line, and must fill a sector of one. A real
  // field takes twice the lines for that, unless they would change the order of a sum.
  constexpr int kSectorBytes = 32;
  const auto per_sector =
      static_cast<int>(kSectorBytes / ArrayType{true, spec.arithmetic}.element_bytes());
  const auto is_real_field = [](ArrayType type) { return !type.complex && type.axes == kAllAxes; };
  const bool doubles = spec.reduce_ops().empty() && std::ranges::any_of(spec.arrays, is_real_field);
  const int fewest = spec.axis == 0 ? 1 : per_sector * (doubles ? 2 : 1);
  plan->lines = spec.axis == 0 ? std::max(1, 64 * per_sector / plan->threads) : 4 * per_sector;
  while (plan->lines * plan->threads < 64) plan->lines *= 2;

  // Halve the lines of a block until blocks can overlap each other's loads and every multiprocessor
  // has work.
  const auto blocks_at_once = [&] { return occupancy(*plan, spec, limits); };
  const bool shares_blocks = spec.members == 1 || spec.reduce_ops().empty();
  const auto too_many = [&] {
    if (plan->lines <= fewest) return blocks_at_once() == 0;
    if (!shares_blocks && plan->block_threads() > kWarp && plan->lines >= 2 * spec.lines)
      return true;
    return blocks_at_once() < 2 ||
           (plan->block_threads() > kWarp &&
            spec.all_lines() / plan->lines < limits.multiprocessors * 9 / 10);
  };
  while (plan->lines > 1 && too_many()) plan->lines /= 2;
  const Index launched =
      ceil_div(plan->blocks_for(spec.lines, spec.members, !shares_blocks), limits.multiprocessors);
  plan->blocks = static_cast<int>(std::min<Index>(blocks_at_once(), launched));
  if (plan->blocks == 0) return std::nullopt;

  SweepPlan preloading = *plan;
  preloading.preloads_twiddles = true;
  const bool has_room = registers_needed(preloading, spec) <= kMostRegisters &&
                        occupancy(preloading, spec, limits) >= launched;
  return has_room ? preloading : plan;
}

std::vector<SweepPlan> alternatives_to(const SweepPlan& plan, const SweepSpec& spec,
                                       const DeviceLimits& limits) {
  std::vector<SweepPlan> all{plan};
  if (!spec.reduce_ops().empty()) return all;  // a sum's order depends on the plan
  std::set<int> thread_counts;
  for (const int radix : plan.radices) thread_counts.insert(plan.length() / radix);
  for (const int threads : thread_counts) {
    for (const int lines : {plan.lines / 2, plan.lines, 2 * plan.lines}) {
      SweepPlan other = plan;
      other.threads = threads;
      other.lines = lines;
      other.preloads_twiddles = plan.preloads_twiddles && threads >= plan.threads;
      if (lines == 0 || other.elements() * other.carried > kMostValuesInRegisters) continue;
      const int blocks_at_once = occupancy(other, spec, limits);
      for (const int blocks : std::set{blocks_at_once, blocks_at_once * 3 / 4}) {
        other.blocks = blocks;
        if (blocks > 0) all.push_back(other);
      }
    }
  }
  return all;
}

}  // namespace quench::cuda

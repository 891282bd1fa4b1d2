#include "kernels/cuda/plan/plane_fusion_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/cuda/device/arguments.cuh"

namespace quench::cuda {
namespace {

using device::kWarp;

bool meet(const std::set<int>& some, const std::set<int>& others) {
  return std::ranges::any_of(some, [&](int slot) { return others.contains(slot); });
}

std::vector<int> stages_of(std::span<const SweepSpec> specs) {
  std::vector<int> stages;
  std::set<int> read;
  std::set<int> stored;
  int stage = 0;
  for (const SweepSpec& spec : specs) {
    if (meet(spec.slots_read(), stored) || meet(spec.slots_stored(), stored) ||
        meet(spec.slots_stored(), read)) {
      ++stage;
      read.clear();
      stored.clear();
    }
    read.merge(spec.slots_read());
    stored.merge(spec.slots_stored());
    stages.push_back(stage);
  }
  return stages;
}

// Those along y need their width most.
int usual_threads(std::span<const SweepSpec> specs, std::span<const SweepShape> shapes) {
  int threads = 0;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    SweepShape least = shapes[i];
    if (specs[i].axis == 0) least.lines = 1;
    threads = std::max(threads, least.block_threads());
  }
  return threads;
}

// `waves` is how many times the blocks that run at once lie between a block and those it awaits.
std::optional<RelayPlan> laid_out(std::span<const SweepSpec> specs,
                                  std::span<const SweepShape> shapes, const Index3& count,
                                  const DeviceLimits& limits, int threads, double waves) {
  const std::vector<int> stages = stages_of(specs);
  RelayPlan plan{.legs = {}, .threads = threads, .blocks = limits.threads_per_multiprocessor};
  for (std::size_t i = 0; i < specs.size(); ++i) {
    SweepShape shape = shapes[i];
    shape.least_block_threads = threads;
    shape.keeps_twiddles = false;
    shape.lines = threads / shape.threads;
    if (specs[i].axis != 0) shape.lines = static_cast<int>(std::bit_floor(unsigned(shape.lines)));
    if (shape.lines == 0 || threads % kWarp != 0) return std::nullopt;
    plan.blocks = std::min(plan.blocks, resident_blocks(shape, specs[i], limits));
    plan.shared_bytes = std::max(plan.shared_bytes, shape.shared_bytes(specs[i].arithmetic));
    const Index blocks = ceil_div(count[1 - specs[i].axis], shape.lines);
    plan.legs.push_back({shape, stages[i], static_cast<int>(blocks)});
  }
  if (plan.blocks == 0) return std::nullopt;
  plan.lag = static_cast<int>(
      std::ceil(waves * limits.multiprocessors * plan.blocks / plan.blocks_in_round()));
  return plan;
}

}  // namespace

int RelayPlan::blocks_in_round() const {
  int sum = 0;
  for (const Leg& leg : legs) sum += leg.blocks_in_plane;
  return sum;
}

std::string RelayPlan::name() const {
  return legs.empty() ? "apart" : fmt::format("{} threads, {} planes apart", threads, lag);
}

std::vector<RelayPlan> plan_relays(std::span<const SweepSpec> specs,
                                   std::span<const SweepShape> shapes, const Index3& count,
                                   const DeviceLimits& limits) {
  constexpr double kWaves = 1.4;
  const int threads = usual_threads(specs, shapes);
  std::vector<RelayPlan> plans;
  for (const auto& [width, waves] : {std::pair{threads, kWaves},
                                     {threads, 1},
                                     {threads, 2},
                                     {threads, 3},
                                     {2 * threads, kWaves},
                                     {threads / 2, kWaves}}) {
    const std::optional<RelayPlan> plan = laid_out(specs, shapes, count, limits, width, waves);
    if (plan && std::ranges::count(plans, plan->name(), &RelayPlan::name) == 0)
      plans.push_back(*plan);
  }

  // The planes between the first leg and the last must stay in cache, and be a small part of all.
  // Half of a large cache holds copies for the far multiprocessors.
  const auto pays = [&](const RelayPlan& plan) {
    std::set<int> fields;
    for (const SweepSpec& spec : specs) fields.merge(spec.slots_stored());
    const Index planes = plan.legs.back().stage * plan.lag + 1;
    Index bytes = 0;
    for (const int slot : fields)
      bytes += specs.front().arrays[slot].bytes({count[0], count[1], planes});
    return 2 * bytes <= limits.cache_bytes && 2 * planes <= count[2];
  };
  plans.insert(!plans.empty() && pays(plans.front()) ? plans.end() : plans.begin(), RelayPlan{});
  return plans;
}

}  // namespace quench::cuda

#include "kernels/cuda/plan/plane_fusion_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/cuda/device/arguments.cuh"

namespace quench::cuda {
namespace {

bool intersect(const std::set<int>& some, const std::set<int>& others) {
  return std::ranges::any_of(some, [&](int slot) { return others.contains(slot); });
}

std::vector<int> stages_of(std::span<const SweepSpec> specs) {
  std::vector<int> stages;
  std::set<int> read;
  std::set<int> stored;
  int stage = 0;
  for (const SweepSpec& spec : specs) {
    if (intersect(spec.slots_read(), stored) || intersect(spec.slots_stored(), stored) ||
        intersect(spec.slots_stored(), read)) {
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

// The block size that the widest sweep needs. A sweep along y keeps its number of lines, for
// coalescing, while a sweep along x can do with one line.
int default_threads(std::span<const SweepSpec> specs, std::span<const SweepPlan> sweep_plans) {
  int threads = 0;
  for (std::size_t i = 0; i < specs.size(); ++i) {
    SweepPlan least = sweep_plans[i];
    if (specs[i].axis == 0) least.lines = 1;
    threads = std::max(threads, least.block_threads());
  }
  return threads;
}

// The plan for one block size, if it fits the card. `waves` is the distance from a block to the
// blocks that it awaits, in units of the number that run at once.
std::optional<PlaneFusionPlan> fit_to_device(std::span<const SweepSpec> specs,
                                             std::span<const SweepPlan> sweep_plans,
                                             const Index3& count, const DeviceLimits& limits,
                                             int threads, double waves) {
  const std::vector<int> stages = stages_of(specs);
  PlaneFusionPlan plan{
      .sweeps = {}, .threads = threads, .blocks = limits.threads_per_multiprocessor};
  for (std::size_t i = 0; i < specs.size(); ++i) {
    SweepPlan sweep_plan = sweep_plans[i];
    sweep_plan.least_block_threads = threads;
    sweep_plan.preloads_twiddles = false;
    sweep_plan.lines = threads / sweep_plan.threads;
    if (specs[i].axis != 0)
      sweep_plan.lines = static_cast<int>(std::bit_floor(unsigned(sweep_plan.lines)));
    if (sweep_plan.lines == 0 || threads % device::kWarp != 0) return std::nullopt;
    plan.blocks = std::min(plan.blocks, occupancy(sweep_plan, specs[i], limits));
    plan.shared_bytes = std::max(plan.shared_bytes, sweep_plan.shared_bytes(specs[i].arithmetic));
    const Index blocks = ceil_div(count[1 - specs[i].axis], sweep_plan.lines);
    plan.sweeps.push_back({sweep_plan, stages[i], static_cast<int>(blocks)});
  }
  if (plan.blocks == 0) return std::nullopt;
  plan.lag = static_cast<int>(
      std::ceil(waves * limits.multiprocessors * plan.blocks / plan.blocks_in_round()));
  return plan;
}

}  // namespace

int PlaneFusionPlan::blocks_in_round() const {
  int sum = 0;
  for (const Sweep& sweep : sweeps) sum += sweep.blocks_in_plane;
  return sum;
}

std::string PlaneFusionPlan::name() const {
  return sweeps.empty() ? "apart" : fmt::format("{} threads, {} planes apart", threads, lag);
}

std::vector<PlaneFusionPlan> plan_plane_fusion(std::span<const SweepSpec> specs,
                                               std::span<const SweepPlan> sweep_plans,
                                               const Index3& count, const DeviceLimits& limits) {
  constexpr double kWaves = 1.4;
  const int threads = default_threads(specs, sweep_plans);
  std::vector<PlaneFusionPlan> plans;
  for (const auto& [width, waves] : {std::pair{threads, kWaves},
                                     {threads, 1},
                                     {threads, 2},
                                     {threads, 3},
                                     {2 * threads, kWaves},
                                     {threads / 2, kWaves}}) {
    if (const auto plan = fit_to_device(specs, sweep_plans, count, limits, width, waves))
      plans.push_back(*plan);
  }

  // Fusion pays if the planes between the first sweep and the last stay in cache, and are a small
  // part of all planes. Only half of the L2 cache counts, because the other half of a large one
  // holds copies for the far multiprocessors.
  const auto pays = [&](const PlaneFusionPlan& plan) {
    std::set<int> fields;
    for (const SweepSpec& spec : specs) fields.merge(spec.slots_stored());
    const Index planes = plan.sweeps.back().stage * plan.lag + 1;
    Index bytes = 0;
    for (const int slot : fields)
      bytes += specs.front().arrays[slot].bytes({count[0], count[1], planes});
    return 2 * bytes <= limits.cache_bytes && 2 * planes <= count[2];
  };
  plans.insert(!plans.empty() && pays(plans.front()) ? plans.end() : plans.begin(),
               PlaneFusionPlan{});
  return plans;
}

}  // namespace quench::cuda

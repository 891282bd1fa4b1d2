#include "kernels/cuda/plan/register_stencil_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <ranges>

#include "kernels/formula/neighbours.hpp"
#include "kernels/formula/program.hpp"

namespace quench::cuda {

using device::kWarp;

namespace {

constexpr int kRegistersPerMultiprocessor = 64 << 10;
constexpr Index kMostTableEntries = 8192;

struct Read {
  StencilSource source;
  formula::Leaf leaf;
};

std::vector<Read> reads_of(const Value& root) {
  std::vector<Read> reads;
  for (const Expr& node : formula::post_order(std::array{root.re, root.im})) {
    if (const std::optional<StencilSource> source = source_of(node))
      reads.push_back({*source, node.leaf()});
  }
  return reads;
}

// The arithmetic at a point. Roots share no work, because they run on different planes.
int cost_of(std::span<const Expr> roots) {
  int cost = 0;
  for (const Expr& root : roots) cost += formula::Program({&root, 1}).cost();
  return cost;
}

// Whether the arithmetic is light enough for overlapping tiles. The limit that includes the edges
// bounds the compiler's work.
bool is_memory_bound(const std::vector<Expr>& roots, int affordable_cost) {
  constexpr int kMostForEdges = 304;
  return cost_of(roots) <= affordable_cost + kMostForEdges &&
         cost_of(formula::away_from_edges(roots)) <= affordable_cost;
}

// Sets the lag and the length of each queue. A formula runs as early as its temporaries allow, and
// an array is loaded as late as its readers allow.
void schedule(const StencilSpec& spec, const std::vector<std::vector<Read>>& reads,
              RegisterStencilPlan& plan) {
  // A row of another warp must have been shared one plane earlier.
  const auto wait_for = [&](const formula::Leaf& leaf) {
    return leaf.offset[plan.march_axis] + (leaf.offset[plan.row_axis()] != 0 ? 1 : 0);
  };
  std::vector<int> lags(reads.size());
  for (std::size_t i = 0; i < reads.size(); ++i) {
    for (const auto& [source, leaf] : reads[i]) {
      const int before = source.first == Op::kTemporary ? lags[source.second] : 0;
      lags[i] = std::max(lags[i], before + wait_for(leaf));
    }
    plan.reach = std::max(plan.reach, lags[i]);
    if (i < spec.temporaries.size())
      plan.queues[{Op::kTemporary, static_cast<int>(i)}] = {lags[i], 1, 1, plan.arithmetic};
    for (const auto& [source, leaf] : reads[i]) {
      if (source.first != Op::kLoad) continue;
      const ArrayType& type = spec.map.arrays[source.second];
      const RegisterStencilPlan::Queue first{lags[i], 1, type.complex ? 2 : 1, type.precision};
      int& lag = plan.queues.try_emplace(source, first).first->second.lag;
      lag = std::min(lag, lags[i] - wait_for(leaf));
    }
  }
  for (std::size_t i = 0; i < reads.size(); ++i) {
    for (const auto& [source, leaf] : reads[i]) {
      const int age = plan.age_of(leaf, source, lags[i]);
      plan.queues.at(source).ages = std::max(plan.queues.at(source).ages, age + 1);
      if (leaf.offset[plan.row_axis()] != 0)
        plan.shared.try_emplace({source, leaf.re_or_im, age}, plan.shared.size());
    }
  }
  plan.output_lags.assign(lags.begin() + std::ssize(spec.temporaries), lags.end());
}

bool is_within_reach(const Read& read, const StencilSpec& spec, const RegisterStencilPlan& plan) {
  const int across = std::abs(read.leaf.offset[plan.row_axis()]);
  if (across > 1 || (across > 0 && read.leaf.offset[0] != 0)) return false;
  if (read.source.first != Op::kLoad) return true;
  const ArrayType& type = spec.map.arrays[read.source.second];
  return type.precision <= plan.arithmetic && (!type.complex || type.axes == kAllAxes);
}

// The dry run of RegisterStencil::compute has no neighbours along x.
bool finds_rare_entries_by_neighbours(const Expr& node) {
  const bool is_entry = node.op() == Op::kLookup || node.op() == Op::kDecode;
  return is_entry && node.leaf().table->is_partly_cached() &&
         std::ranges::any_of(reads_of(node),
                             [](const Read& read) { return read.leaf.offset[0] != 0; });
}

// An estimate of a thread's registers: the planes that outlast a step of the march, addresses, and
// room to work.
int registers_needed(const RegisterStencilPlan& plan) {
  constexpr int kForWork = 72;
  constexpr int kForAnArray = 8;
  int in_row = 0;
  for (const auto& [source, queue] : plan.queues)
    in_row += queue.parts * (queue.ages - 1) * (queue.precision == Precision::kDouble ? 4 : 2);
  return plan.rows * in_row + kForWork +
         kForAnArray * (plan.arrays() + static_cast<int>(plan.output_lags.size()));
}

bool has_32_bit_planes(const Index3& points) {
  constexpr Index kMostPadding = 64;
  return (points[0] + kMostPadding) * (points[1] + kMostPadding) <= std::numeric_limits<int>::max();
}

// The plan with this many rows and warps, if it fits the card. It prefetches less far ahead where
// shared memory is short.
std::optional<RegisterStencilPlan> fit_to_device(RegisterStencilPlan plan, int rows, int warps,
                                                 const DeviceLimits& limits) {
  plan.rows = rows;
  plan.warps = warps;
  const int registers = registers_needed(plan);
  while (plan.ahead > 1 && plan.shared_bytes() > limits.shared_bytes_per_block) --plan.ahead;
  plan.blocks = std::min(kRegistersPerMultiprocessor / kWarp / warps / registers,
                         limits.blocks_that_fit(plan.shared_bytes()));
  if (warps > 1) plan.blocks = std::min(plan.blocks, 1);
  const bool fits = registers <= kMostRegisters && plan.blocks > 0;
  const bool has_little_overlap =
      2 * plan.overlap_columns() < kWarp && 3 * plan.core_height() >= 2 * rows * warps;
  return fits && has_little_overlap ? std::optional(plan) : std::nullopt;
}

std::vector<RegisterStencilPlan> shapes_of(const RegisterStencilPlan& plan,
                                           const DeviceLimits& limits) {
  // Each shape is the rows of a thread and the warps of a block. The tallest come first, because
  // they overlap least.
  const std::vector<std::pair<int, int>> shapes =
      plan.axes == kAllAxes
          ? std::vector<std::pair<int, int>>{{4, 12}, {4, 8},  {5, 8}, {6, 8}, {3, 12},
                                             {2, 16}, {2, 12}, {3, 8}, {2, 8}}
          : std::vector<std::pair<int, int>>{{1, 1}};
  std::vector<RegisterStencilPlan> plans;
  for (const auto& [rows, warps] : shapes) {
    if (const auto fit = fit_to_device(plan, rows, warps, limits)) plans.push_back(*fit);
  }
  if (plans.empty()) return plans;
  for (const auto& [ahead, unrolled] :
       {std::pair{1, plan.unrolled}, {3, plan.unrolled}, {2, 1}, {2, 3}}) {
    RegisterStencilPlan other = plans.front();
    other.ahead = ahead;
    other.unrolled = unrolled;
    if (const auto fit = fit_to_device(other, other.rows, other.warps, limits))
      plans.push_back(*fit);
  }
  return plans;
}

}  // namespace

int RegisterStencilPlan::arrays() const {
  int count = 0;
  for (const auto& [source, queue] : queues) count += source.first == Op::kLoad ? queue.parts : 0;
  return count;
}

Index RegisterStencilPlan::shared_bytes() const {
  const Index warp_row = Index{2} * kWarp * ArrayType{false, arithmetic}.element_bytes();
  const Index border_rows = 2 * std::ssize(shared) * 2 * (warps + 2);
  const Index fetch_rows = Index{ahead + 1} * arrays() * rows * warps;
  return (border_rows + fetch_rows) * warp_row + table_entries * Index{sizeof(double)};
}

std::string RegisterStencilPlan::name() const {
  return fmt::format("{} warps of {} rows, {} ahead, {} unrolled", warps, rows, ahead, unrolled);
}

std::vector<RegisterStencilPlan> plan_register_stencil(const StencilSpec& spec, Index table_entries,
                                                       const DeviceLimits& limits) {
  if (!spec.map.reductions.empty() || table_entries > kMostTableEntries) return {};
  RegisterStencilPlan plan;
  plan.table_entries = table_entries;
  plan.reach = spec.reach();
  plan.arithmetic = spec.map.arithmetic;
  plan.between_walls = spec.between_walls;
  std::vector<std::vector<Read>> reads;
  reads.reserve(spec.temporaries.size() + spec.map.outputs.size());
  for (const Expr& temporary : spec.temporaries) reads.push_back(reads_of(temporary));
  for (const Output& output : spec.map.outputs) reads.push_back(reads_of(output.value));
  for (const Read& read : std::views::join(reads)) {
    for (int axis = 0; axis < kAxes; ++axis)
      plan.axes |= read.leaf.offset[axis] != 0 ? axis_bit(axis) : 0;
  }
  plan.march_axis = plan.axes & axis_bit(2) ? 2 : 1;
  if (plan.march_axis == 2 && !has_32_bit_planes(spec.grid)) return {};
  if (!(plan.axes & axis_bit(0)) || plan.axes == axis_bit(0) ||
      !std::ranges::all_of(std::views::join(reads),
                           [&](const Read& read) { return is_within_reach(read, spec, plan); }) ||
      std::ranges::any_of(formula::post_order(spec.roots()), finds_rare_entries_by_neighbours) ||
      !is_memory_bound(spec.roots(), spec.affordable_cost)) {
    return {};
  }
  schedule(spec, reads, plan);
  // Unrolling saves moves between registers, but with several arrays in 3D it is slower.
  if (plan.axes == kAllAxes && plan.arrays() > 1) plan.unrolled = 1;
  return shapes_of(plan, limits);
}

}  // namespace quench::cuda

#include "kernels/cuda/tile_plan.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>

#include "kernels/cuda/device/arguments.cuh"
#include "kernels/cuda/formula_printer.hpp"
#include "kernels/formula/neighbours.hpp"
#include "kernels/formula/program.hpp"

namespace quench::cuda {

using device::kWarp;
using formula::Expr;
using formula::Op;

namespace {

constexpr int kRegistersPerMultiprocessor = 64 << 10;
constexpr int kMostRegisters = 255;
constexpr Index kMostTableEntries = 2048;
constexpr Index kMostBlocksAlongY = 65535;

struct Read {
  TilePlan::Source source;
  formula::Leaf leaf;
};

std::vector<Read> reads_of(const formula::Value& root) {
  std::vector<Read> reads;
  for (const Expr& node : formula::post_order(std::array{root.re, root.im})) {
    if (const std::optional<StencilSource> source = source_of(node))
      reads.push_back({*source, node.leaf()});
  }
  return reads;
}

// Roots share no work, because they run on different planes.
int cost_of(std::span<const Expr> roots) {
  int cost = 0;
  for (const Expr& root : roots) {
    for (const formula::Instruction& instruction : formula::Program({&root, 1}).instructions) {
      if (!instruction.uses.uniform()) cost += info(instruction.op).cost;
    }
  }
  return cost;
}

// The second limit bounds the compiler's work.
bool is_light(const std::vector<Expr>& roots, int affordable_cost) {
  constexpr int kMostForEdges = 304;
  return cost_of(roots) <= affordable_cost + kMostForEdges &&
         cost_of(formula::away_from_edges(roots)) <= affordable_cost;
}

// A formula runs as early as its interims allow, and an array is loaded as late as its readers do.
void schedule(const StencilSpec& spec, const std::vector<std::vector<Read>>& reads,
              TilePlan& plan) {
  // Another warp's row has been shared a plane earlier.
  const auto wait_for = [&](const formula::Leaf& leaf) {
    return leaf.offset[plan.march_axis] + (leaf.offset[plan.row_axis()] != 0 ? 1 : 0);
  };
  std::vector<int> lags(reads.size());
  for (std::size_t i = 0; i < reads.size(); ++i) {
    for (const auto& [source, leaf] : reads[i]) {
      const int before = source.first == Op::kInterim ? lags[source.second] : 0;
      lags[i] = std::max(lags[i], before + wait_for(leaf));
    }
    plan.reach = std::max(plan.reach, lags[i]);
    if (i < spec.interims.size()) plan.queues[{Op::kInterim, static_cast<int>(i)}].lag = lags[i];
    for (const auto& [source, leaf] : reads[i]) {
      if (source.first != Op::kLoad) continue;
      const TilePlan::Queue first{lags[i], 1, spec.map.arrays[source.second].complex ? 2 : 1};
      int& lag = plan.queues.try_emplace(source, first).first->second.lag;
      lag = std::min(lag, lags[i] - wait_for(leaf));
    }
  }
  for (std::size_t i = 0; i < reads.size(); ++i) {
    for (const auto& [source, leaf] : reads[i]) {
      const int age = plan.age_of(leaf, source, lags[i]);
      plan.queues.at(source).ages = std::max(plan.queues.at(source).ages, age + 1);
      if (leaf.offset[plan.row_axis()] != 0)
        plan.shared.try_emplace({source, leaf.part, age}, plan.shared.size());
    }
  }
  plan.output_lags.assign(lags.begin() + std::ssize(spec.interims), lags.end());
}

bool is_within_reach(const Read& read, const StencilSpec& spec, const TilePlan& plan) {
  const int across = std::abs(read.leaf.offset[plan.row_axis()]);
  if (across > 1 || (across > 0 && read.leaf.offset[0] != 0)) return false;
  if (read.source.first != Op::kLoad) return true;
  const ArrayType& type = spec.map.arrays[read.source.second];
  return type.precision <= plan.arithmetic && (!type.complex || type.axes == kAllAxes);
}

// Of a thread: the planes that outlast a step of the march, addresses, and room to work.
int registers_needed(const TilePlan& plan) {
  constexpr int kForWork = 72;
  constexpr int kForAnArray = 8;
  int planes = 0;
  for (const auto& [source, queue] : plan.queues) planes += queue.parts * (queue.ages - 1);
  return plan.rows * planes * (plan.arithmetic == Precision::kDouble ? 4 : 2) + kForWork +
         kForAnArray * (plan.arrays() + static_cast<int>(plan.output_lags.size()));
}

bool choose_shape(TilePlan& plan, const DeviceLimits& limits) {
  if (plan.axes != kAllAxes) {
    const int registers = registers_needed(plan);
    plan.blocks = kRegistersPerMultiprocessor / kWarp / registers;
    return registers <= kMostRegisters && 2 * plan.rim_columns() < kWarp;
  }
  // The tallest first, because they overlap least.
  for (const auto& [rows, warps] : {std::pair{4, 12}, {4, 8}, {2, 12}, {3, 8}, {2, 8}}) {
    plan.rows = rows;
    plan.warps = warps;
    const int registers = registers_needed(plan);
    if (registers <= std::min(kMostRegisters, kRegistersPerMultiprocessor / kWarp / warps) &&
        plan.shared_bytes() <= limits.shared_bytes_per_block &&
        3 * plan.core_height() >= 2 * rows * warps) {
      return true;
    }
  }
  return false;
}

}  // namespace

int TilePlan::core_width() const { return 2 * (kWarp - rim_columns()); }

int TilePlan::arrays() const {
  int count = 0;
  for (const auto& [source, queue] : queues) count += source.first == Op::kLoad ? queue.parts : 0;
  return count;
}

Index TilePlan::shared_bytes() const {
  const Index warp_row = Index{2} * kWarp * ArrayType{false, arithmetic}.element_bytes();
  const Index rows_in_half = std::ssize(shared) * 2 * (warps + 2) + Index{arrays()} * rows * warps;
  return 2 * rows_in_half * warp_row + table_entries * Index{sizeof(double)};
}

Index planes_per_block(Index tiles, Index planes, int extra, Index at_once) {
  // Blocks differ in speed, so the last ones leave the card idle for about half a march.
  const auto time = [&](Index length) {
    return (2 * ceil_div(tiles * ceil_div(planes, length), at_once) + 1) * (length + extra);
  };
  Index best = planes;
  for (Index marches = 2; marches <= std::min(planes, kMostBlocksAlongY);
       marches += 1 + marches / 8) {
    if (time(ceil_div(planes, marches)) < time(best)) best = ceil_div(planes, marches);
  }
  return best;
}

std::optional<TilePlan> plan_tiles(const StencilSpec& spec, const DeviceLimits& limits) {
  if (!spec.map.reductions.empty()) return std::nullopt;
  TilePlan plan;
  plan.reach = spec.reach();
  plan.arithmetic = spec.map.arithmetic;
  std::vector<std::vector<Read>> reads;
  reads.reserve(spec.interims.size() + spec.map.outputs.size());
  for (const Expr& interim : spec.interims) reads.push_back(reads_of(interim));
  for (const Output& output : spec.map.outputs) reads.push_back(reads_of(output.value));
  for (const Read& read : std::views::join(reads)) {
    for (int axis = 0; axis < kAxes; ++axis)
      plan.axes |= read.leaf.offset[axis] != 0 ? axis_bit(axis) : 0;
  }
  plan.march_axis = plan.axes & axis_bit(2) ? 2 : 1;
  const std::vector<Expr> roots = spec.roots();
  if (!(plan.axes & axis_bit(0)) || plan.axes == axis_bit(0) ||
      !std::ranges::all_of(std::views::join(reads),
                           [&](const Read& read) { return is_within_reach(read, spec, plan); }) ||
      !is_light(roots, spec.affordable_cost)) {
    return std::nullopt;
  }
  const FormulaPrinter printer(roots, spec.map.arrays, {}, plan.arithmetic);
  for (const auto& table : printer.tables()) plan.table_entries += std::ssize(table->values);
  if (plan.table_entries > kMostTableEntries) return std::nullopt;
  schedule(spec, reads, plan);
  return choose_shape(plan, limits) ? std::optional(plan) : std::nullopt;
}

}  // namespace quench::cuda

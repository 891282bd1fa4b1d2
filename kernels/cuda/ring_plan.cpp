#include "kernels/cuda/ring_plan.hpp"

#include <algorithm>

namespace quench::cuda {
namespace {

using formula::Expr;
using formula::Op;

int knob(const char* name, int otherwise) {
  const char* text = getenv(name);
  return text ? atoi(text) : otherwise;
}

struct RingShape {
  int width;
  int height;
  int threads;
};

// The best first.
std::vector<RingShape> ring_shapes(AxisSet axes) {
  if (getenv("QX_W")) return {{knob("QX_W", 0), knob("QX_H", 16), knob("QX_T", 512)}};
  if (axes & axis_bit(2)) return {{32, 16, 512}, {32, 8, 256}};
  if (axes & axis_bit(1)) return {{64, 32, 512}, {64, 16, 256}, {32, 16, 256}};
  return {{256, 1, 256}};
}

// A ring reaches back to the oldest plane that any reader wants.
void count_planes(std::span<const Expr> roots, const Margin& reader, RingPlan& plan) {
  for (const Expr& node : post_order(roots)) {
    const std::optional<StencilSource> source = source_of(node);
    if (!source || !plan.rings.contains(*source)) continue;
    RingPlan::Ring& ring = plan.rings.at(*source);
    const int age = ring.margin.above[2] - reader.above[2] - node.leaf().offset[2];
    ring.planes = std::max(ring.planes, 1 + age + (source->first == Op::kLoad ? plan.ahead : 0));
  }
}

void lay_out(RingPlan& plan, const RingShape& shape) {
  constexpr Index kAlignment = 16;
  plan.width = shape.width;
  plan.height = shape.height;
  plan.threads = shape.threads;
  plan.shared_bytes = 0;
  for (auto& [source, ring] : plan.rings) {
    Index3 count = ring.margin.around({.count = {shape.width, shape.height, 1}}).count;
    count[2] = ring.planes;
    ring.first_byte = plan.shared_bytes;
    plan.shared_bytes += ceil_div(ring.type.bytes(count), kAlignment) * kAlignment;
  }
}

}  // namespace

std::optional<RingPlan> plan_rings(const StencilSpec& spec, const DeviceLimits& limits) {
  constexpr Index kReservedBytesOfBlock = 1024;
  constexpr int kMostThreadsAtOnce = 1024;  // leaves each of them 64 registers
  if (!spec.map.reductions.empty()) return std::nullopt;
  const StencilLayers layers(spec);
  RingPlan plan{layers.layers};
  plan.ahead = knob("QX_AHEAD", 2);
  AxisSet axes = 0;
  for (const auto& [source, margin] : layers.margins) {
    const ArrayType type = source.first == Op::kLoad ? spec.map.arrays[source.second]
                                                     : ArrayType{false, spec.map.arithmetic};
    if ((type.finer | type.coarser) != 0) return std::nullopt;
    if (type.axes != kAllAxes ||
        (source.first == Op::kLoad && margin == Margin{} && !knob("QX_ALL", 0)))
      continue;
    plan.rings[source] = {type, margin};
    plan.warm_up = std::max(plan.warm_up, margin.below[2] + margin.above[2]);
    for (int axis = 0; axis < kAxes; ++axis)
      axes |= margin.below[axis] + margin.above[axis] > 0 ? axis_bit(axis) : 0;
  }
  if (axes == 0 || (spec.interims.empty() && plan.warm_up == 0)) return std::nullopt;
  if (plan.warm_up == 0) plan.ahead = 0;
  for (const StencilLayers::Layer& layer : plan.layers) {
    for (const std::size_t i : layer.interims)
      count_planes({&spec.interims[i], 1}, layer.margin, plan);
  }
  count_planes(spec.map.roots(), {}, plan);

  for (const int fewest_blocks : {2, 1}) {
    for (const RingShape& shape : ring_shapes(axes)) {
      lay_out(plan, shape);
      plan.blocks = static_cast<int>(std::min<Index>(
          limits.shared_bytes_per_multiprocessor / (plan.shared_bytes + kReservedBytesOfBlock),
          knob("QX_SM", kMostThreadsAtOnce) / shape.threads));
      if (plan.blocks >= fewest_blocks && plan.shared_bytes <= limits.shared_bytes_per_block)
        return plan;
    }
  }
  return std::nullopt;
}

}  // namespace quench::cuda

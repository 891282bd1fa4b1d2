#include "kernels/cuda/plan/shared_stencil_plan.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace quench::cuda {
namespace {

using TileShape = SharedStencilPlan::Shape;

// The shapes of tile to try, the best first.
std::vector<TileShape> tile_shapes(const SharedStencilPlan& plan) {
  if (plan.warm_up > 0) {
    return {{64, 8, 512, 2, 2},  {32, 8, 256, 2, 2}, {32, 16, 512, 2, 2}, {32, 16, 512, 1, 2},
            {32, 16, 512, 1, 1}, {32, 8, 256, 1, 1}, {32, 16, 256, 1, 1}};
  }
  const auto has_rows = [](const auto& entry) {
    return entry.second.margin.around({}).count[1] > 1;
  };
  if (std::ranges::any_of(plan.rings, has_rows)) return {{64, 32, 512, 0, 2}, {32, 16, 256, 0, 1}};
  return {{256, 1, 256, 0, 1}};
}

Index padded_points(const Margin& margin, const TileShape& shape) {
  const Index3 count = margin.around({.count = {shape.width, shape.height, 1}}).count;
  return count[0] * count[1];
}

// Whether the temporaries' margins add little to the work on a tile.
bool has_little_overlap(const SharedStencilPlan& plan, const TileShape& shape) {
  return std::ranges::all_of(plan.layers, [&](const StencilLayers::Layer& layer) {
    return 2 * padded_points(layer.margin, shape) <= 3 * padded_points({}, shape);
  });
}

std::optional<SharedStencilPlan> fit_to_device(SharedStencilPlan plan, const TileShape& shape,
                                               const DeviceLimits& limits) {
  constexpr Index kAlignment = 16;
  constexpr int kMostThreadsAtOnce = 1024;  // leaves each thread 64 registers
  plan.shape = shape;
  for (auto& [source, ring] : plan.rings) {
    if (source.first == Op::kLoad) ring.planes += shape.ahead;
    ring.first_byte = plan.shared_bytes;
    const Index bytes = ring.planes * padded_points(ring.margin, shape) * ring.type.element_bytes();
    plan.shared_bytes += ceil_div(bytes, kAlignment) * kAlignment;
  }
  plan.blocks =
      std::min(limits.blocks_that_fit(plan.shared_bytes), kMostThreadsAtOnce / shape.threads);
  if (plan.blocks < shape.fewest_blocks) return std::nullopt;
  return plan;
}

// A plan that has its ring buffers, but no shape yet.
SharedStencilPlan with_rings(const StencilSpec& spec) {
  const StencilLayers layers(spec);
  SharedStencilPlan plan{layers.layers};
  for (auto [source, margin] : layers.margins) {
    const bool is_array = source.first == Op::kLoad;
    const ArrayType type =
        is_array ? spec.map.arrays[source.second] : ArrayType{false, spec.map.arithmetic};
    if (type.axes != kAllAxes || (type.finer | type.coarser) != 0) continue;
    if (is_array && !type.complex) {  // a real array is fetched in pairs
      margin.below[0] += margin.below[0] % 2;
      margin.above[0] += margin.above[0] % 2;
    }
    plan.rings[source] = {type, margin, layers.live_planes.at(source)};
    plan.warm_up = std::max(plan.warm_up, margin.below[2] + margin.above[2]);
  }
  return plan;
}

}  // namespace

std::string SharedStencilPlan::name() const {
  return fmt::format("{} by {} points, {} threads, {} ahead", shape.width, shape.height,
                     shape.threads, shape.ahead);
}

std::vector<SharedStencilPlan> plan_shared_stencil(const StencilSpec& spec,
                                                   const DeviceLimits& limits) {
  constexpr Index kFewestMarchedPoints = Index{1} << 19;
  if (!spec.map.reductions.empty()) return {};
  SharedStencilPlan plan = with_rings(spec);
  const bool marches_far = spec.points >= kFewestMarchedPoints && plan.warm_up > 0;
  if (spec.temporaries.empty() && !marches_far) return {};
  std::vector<SharedStencilPlan> plans;
  for (const bool little_overlap : {true, false}) {
    for (const TileShape& shape : tile_shapes(plan)) {
      if (has_little_overlap(plan, shape) != little_overlap) continue;
      plan.saves_passes = marches_far && little_overlap;
      if (const auto fit = fit_to_device(plan, shape, limits)) plans.push_back(*fit);
    }
  }
  return plans;
}

}  // namespace quench::cuda

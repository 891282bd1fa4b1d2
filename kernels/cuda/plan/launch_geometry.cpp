#include "kernels/cuda/plan/launch_geometry.hpp"

#include <algorithm>
#include <bit>
#include <limits>
#include <stdexcept>

namespace quench::cuda {
namespace {

// The length of march that finishes soonest, given that each march takes `extra` planes to start
// and to end, and that `at_once` blocks run at a time.
Index planes_per_block(Index tiles, Index planes, int extra, Index at_once) {
  // Blocks differ in speed, so the last ones leave the card idle for about half a march.
  const auto time = [&](Index length) {
    return (2 * ceil_div(tiles * ceil_div(planes, length), at_once) + 1) * (length + extra);
  };
  Index best = planes;
  for (Index marches = 2; marches <= std::min(planes, kMaxBlocksAlongAxis);
       marches += 1 + marches / 8) {
    if (time(ceil_div(planes, marches)) < time(best)) best = ceil_div(planes, marches);
  }
  return best;
}

Geometry marching(Index tiles, Index planes, int threads, Index shared_bytes,
                  const device::LaunchHeader& header) {
  return {{static_cast<unsigned>(tiles), static_cast<unsigned>(ceil_div(planes, header.planes)), 1},
          {static_cast<unsigned>(threads), 1, 1},
          static_cast<unsigned>(shared_bytes)};
}

// Tiles start on an aligned pair of points, which may begin one point before the block.
int odd_start(const Launch& launch) { return static_cast<int>(launch.readable.first[0] & 1); }

}  // namespace

Geometry pointwise_geometry(const Block& block, Index most_blocks, Index most_threads_along_x) {
  constexpr Index kMaxThreadsAlongZ = 64;
  const auto covering = [](Index points, Index most) {
    return std::min(static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(points))), most);
  };
  Index3 threads{};
  threads[0] =
      covering(block.count[0], block.count[1] > 1 ? most_threads_along_x : kPointwiseThreads);
  const Index rows = kPointwiseThreads / threads[0];
  threads[2] = std::min(rows / covering(block.count[1], rows), kMaxThreadsAlongZ);
  threads[1] = rows / threads[2];

  Geometry geometry;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Index blocks =
        std::min({ceil_div(block.count[axis], threads[axis]), most_blocks, kMaxBlocksAlongAxis});
    geometry.threads[axis] = static_cast<unsigned>(threads[axis]);
    geometry.blocks[axis] = static_cast<unsigned>(blocks);
    most_blocks /= blocks;
  }
  return geometry;
}

Geometry sweep_geometry(const Block& block, const SweepPlan& plan, Precision precision) {
  const Index lines = block.points() / plan.length();
  if (lines > std::numeric_limits<int>::max())
    throw std::length_error("too many lines for one sweep");
  return {{static_cast<unsigned>(ceil_div(lines, plan.lines)), 1, 1},
          {static_cast<unsigned>(plan.block_threads()), 1, 1},
          static_cast<unsigned>(plan.shared_bytes(precision))};
}

Geometry stencil_geometry(const Launch& launch, const RegisterStencilPlan& plan,
                          const DeviceLimits& limits, device::LaunchHeader& header) {
  const Block& block = launch.block;
  // Values stay valid up to a wall, so a tile needs no overlap there.
  const auto tiles_along = [&](int axis, int overlap, int core) {
    const Index end = plan.between_walls[axis];
    header.overlap[axis] =
        (end > 0 && block.first[axis] == 0 ? 0 : overlap) + (axis == 0 ? odd_start(launch) : 0);
    const int overlap_above = block.first[axis] + block.count[axis] == end ? 0 : overlap;
    return std::max(
        ceil_div(header.overlap[axis] + block.count[axis] + overlap_above - Index{2} * overlap,
                 core),
        Index{1});
  };
  header.columns = static_cast<int>(tiles_along(0, plan.overlap_columns(), plan.core_width()));
  const Index tiles =
      header.columns * tiles_along(plan.row_axis(), plan.overlap_rows(), plan.core_height());
  tiles_along(plan.march_axis, plan.reach, 1);
  const Index planes = block.count[plan.march_axis];
  header.planes = static_cast<int>(
      planes_per_block(tiles, planes, 2 * plan.reach, Index{limits.multiprocessors} * plan.blocks));
  return marching(tiles, planes, plan.warps * device::kWarp, plan.shared_bytes(), header);
}

Geometry stencil_geometry(const Launch& launch, const SharedStencilPlan& plan,
                          const DeviceLimits& limits, device::LaunchHeader& header) {
  const Index3& count = launch.block.count;
  header.overlap[0] = odd_start(launch);
  header.columns = static_cast<int>(ceil_div(header.overlap[0] + count[0], plan.shape.width));
  const Index tiles = header.columns * ceil_div(count[1], plan.shape.height);
  header.planes =
      static_cast<int>(planes_per_block(tiles, count[2], plan.warm_up + plan.shape.ahead,
                                        Index{limits.multiprocessors} * plan.blocks));
  return marching(tiles, count[2], plan.shape.threads, plan.shared_bytes, header);
}

}  // namespace quench::cuda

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

Geometry marching(Index tiles, Index planes, Index members, int threads, Index shared_bytes,
                  const device::LaunchHeader& header) {
  return {{static_cast<unsigned>(tiles), static_cast<unsigned>(ceil_div(planes, header.planes)),
           static_cast<unsigned>(members)},
          {static_cast<unsigned>(threads), 1, 1},
          static_cast<unsigned>(shared_bytes)};
}

// Tiles start on an aligned pair of points, which may begin one point before the block.
int odd_start(const Launch& launch) { return static_cast<int>(launch.readable.first[0] & 1); }

Index covering(Index points, Index most) {
  return std::min(static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(points))), most);
}

// Kernels count blocks, lines and stacked planes in an int.
unsigned checked_count(Index count) {
  if (count > std::numeric_limits<int>::max())
    throw std::length_error("too many lines or members for one kernel");
  return static_cast<unsigned>(count);
}

Geometry striding_over(const Index3& count, Index block_threads, Index most_blocks,
                       Index most_threads_along_x) {
  constexpr Index kMaxThreadsAlongZ = 64;
  Index3 threads{};
  threads[0] = covering(
      count[0], count[1] > 1 ? std::min(most_threads_along_x, block_threads) : block_threads);
  const Index rows = block_threads / threads[0];
  threads[2] = std::min(rows / covering(count[1], rows), kMaxThreadsAlongZ);
  threads[1] = rows / threads[2];

  Geometry geometry;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Index blocks =
        std::min({ceil_div(count[axis], threads[axis]), most_blocks, kMaxBlocksAlongAxis});
    geometry.threads[axis] = static_cast<unsigned>(threads[axis]);
    geometry.blocks[axis] = static_cast<unsigned>(blocks);
    most_blocks /= blocks;
  }
  return geometry;
}

}  // namespace

Geometry pointwise_geometry(const Work& work, const DeviceLimits& limits,
                            Index most_threads_along_x) {
  Index3 count = work.block.count;
  if (!work.reduces) {
    count[2] = checked_count(count[2] * work.members);
    return striding_over(count, kPointwiseThreads, std::numeric_limits<int>::max(),
                         most_threads_along_x);
  }
  // Each block pays for a reduction once, so such a map takes only enough blocks to keep the card
  // evenly busy. Each warp pays too, so a small member takes few.
  constexpr Index kReducingBlocksPerMultiprocessor = 32;
  constexpr Index kPointsPerWarp = 128;
  const Index warps =
      covering(ceil_div(work.block.points(), kPointsPerWarp), kPointwiseThreads / device::kWarp);
  Geometry geometry = striding_over(
      count, work.members > 1 ? warps * device::kWarp : kPointwiseThreads,
      ceil_div(kReducingBlocksPerMultiprocessor * limits.multiprocessors, work.members),
      most_threads_along_x);
  geometry.blocks[0] = checked_count(geometry.blocks[0] * work.members);
  return geometry;
}

Geometry sweep_geometry(const Work& work, const SweepPlan& plan, Precision precision) {
  const Index lines = work.block.points() / plan.length();
  checked_count(lines * work.members);
  return {{static_cast<unsigned>(plan.blocks_for(lines, work.members, work.reduces)), 1, 1},
          {static_cast<unsigned>(plan.block_threads()), 1, 1},
          static_cast<unsigned>(plan.shared_bytes(precision))};
}

Geometry finish_geometry(Index reductions, Index members, int partials) {
  const Index threads = checked_count(members * reductions * device::finishing_threads(partials));
  const Index blocks = members == 1 ? reductions : ceil_div(threads, device::kFinishThreads);
  return {{static_cast<unsigned>(blocks), 1, 1}, {device::kFinishThreads, 1, 1}};
}

Geometry stencil_geometry(const Launch& launch, Index members, const RegisterStencilPlan& plan,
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
  header.planes = static_cast<int>(planes_per_block(tiles * members, planes, 2 * plan.reach,
                                                    Index{limits.multiprocessors} * plan.blocks));
  return marching(tiles, planes, members, plan.warps * device::kWarp, plan.shared_bytes(), header);
}

Geometry stencil_geometry(const Launch& launch, Index members, const SharedStencilPlan& plan,
                          const DeviceLimits& limits, device::LaunchHeader& header) {
  const Index3& count = launch.block.count;
  header.overlap[0] = odd_start(launch);
  header.columns = static_cast<int>(ceil_div(header.overlap[0] + count[0], plan.shape.width));
  const Index tiles = header.columns * ceil_div(count[1], plan.shape.height);
  header.planes =
      static_cast<int>(planes_per_block(tiles * members, count[2], plan.warm_up + plan.shape.ahead,
                                        Index{limits.multiprocessors} * plan.blocks));
  return marching(tiles, count[2], members, plan.shape.threads, plan.shared_bytes, header);
}

}  // namespace quench::cuda

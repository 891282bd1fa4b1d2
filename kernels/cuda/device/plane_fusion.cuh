// plane = sweepN(... sweep1(sweep0(plane))), where each sweep is along x or y.
//
// Blocks are numbered in the order in which they start, and come in rounds. A round has all the
// blocks of each sweep for one plane, and later sweeps take earlier planes. So a plane is still in
// the L2 cache when the next sweep wants it, and the field moves through memory once for all
// sweeps. Memory-bound sweeps also share the multiprocessors with compute-bound ones.
#pragma once

#include "kernels/cuda/device/sweep.cuh"

namespace quench::device {

// Finds this block's sweep and lines, waits for its dependencies, and calls run(info, lines).
template <int Sweeps, class Run>
__device__ __forceinline__ void plane_fusion(const PlaneFusionHeader& header, Run run) {
  const unsigned place = take_ticket(header.tickets);
  const int block = static_cast<int>(place % header.blocks_in_round);
  int number = 0;
#pragma unroll
  for (int i = 1; i < Sweeps; ++i) number += block >= header.sweeps[i].first_block ? 1 : 0;
  const FusedSweepInfo& info = header.sweeps[number];
  const int plane = static_cast<int>(place / header.blocks_in_round) - info.delay;
  if (plane < 0 || plane >= header.planes) return;

  if (info.waits) await_blocks(header.finished + plane, info.awaited);
  run(info, LineGroup{static_cast<unsigned>(block - info.first_block), plane, 1});
  if (info.signals) count_block(header.finished + plane);
}

}  // namespace quench::device

// plane = legN(... leg1(leg0(plane))), where each info is a sweep along x or y.
//
// Blocks come in rounds, in the order in which they start. A round has all the blocks of each info
// for one plane, and later sweeps take earlier planes. So a plane is still in the last cache when
// the next info wants it, and the field moves through memory once for all sweeps. Sweeps that wait
// for memory also lines the multiprocessors with those that are bound by arithmetic.
#pragma once

#include "kernels/cuda/device/sweep.cuh"

namespace quench::device {

// Calls run(info, lines).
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

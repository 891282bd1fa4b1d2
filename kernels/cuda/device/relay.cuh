// plane = legN(... leg1(leg0(plane))), where each leg is a sweep along x or y.
//
// Blocks come in rounds, in the order in which they start. A round has all the blocks of each leg
// for one plane, and later legs take earlier planes. So a plane is still in the last cache when the
// next leg wants it, and the field moves through memory once for all legs. Legs that wait for
// memory also share the multiprocessors with those that are bound by arithmetic.
#pragma once

#include "kernels/cuda/device/sweep.cuh"

namespace quench::device {

// Calls run(leg, share).
template <int Legs, class Run>
__device__ __forceinline__ void relay(const RelayHeader& header, Run run) {
  const unsigned place = take_ticket(header.tickets);
  const int block = static_cast<int>(place % header.blocks_in_round);
  int number = 0;
#pragma unroll
  for (int i = 1; i < Legs; ++i) number += block >= header.legs[i].first_block ? 1 : 0;
  const RelayLeg& leg = header.legs[number];
  const int plane = static_cast<int>(place / header.blocks_in_round) - leg.delay;
  if (plane < 0 || plane >= header.planes) return;

  if (leg.waits) await_blocks(header.finished + plane, leg.awaited);
  run(leg, Share{static_cast<unsigned>(block - leg.first_block), plane, 1});
  if (leg.signals) count_block(header.finished + plane);
}

}  // namespace quench::device

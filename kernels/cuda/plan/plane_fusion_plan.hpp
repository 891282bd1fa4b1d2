// How the legs of a relay share one kernel; see device/relay.cuh.
#pragma once

#include "kernels/cuda/plan/sweep_plan.hpp"

namespace quench::cuda {

struct RelayPlan {
  struct Leg {
    SweepShape shape;
    int stage;  // the legs of one stage do not depend on each other
    int blocks_in_plane;
  };

  std::vector<Leg> legs;  // with none, the sweeps run apart
  int threads = 0;        // of a block
  int blocks = 0;         // that fit on a multiprocessor
  Index shared_bytes = 0;
  int lag = 0;  // in planes, from one stage to the next

  [[nodiscard]] int blocks_in_round() const;
  [[nodiscard]] Index blocks_in_launch(Index planes) const {
    return (planes + Index{legs.back().stage} * lag) * blocks_in_round();
  }
  [[nodiscard]] std::string name() const;
};

// The best first. `shapes` are those of the sweeps apart.
std::vector<RelayPlan> plan_relays(std::span<const SweepSpec> specs,
                                   std::span<const SweepShape> shapes, const Index3& count,
                                   const DeviceLimits& limits);

}  // namespace quench::cuda

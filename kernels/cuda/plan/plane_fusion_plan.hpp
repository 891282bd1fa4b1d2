// How plane-fused sweeps share one kernel; see device/plane_fusion.cuh.
#pragma once

#include "kernels/cuda/plan/sweep_plan.hpp"

namespace quench::cuda {

struct PlaneFusionPlan {
  struct Sweep {
    SweepPlan plan;
    int stage;  // the sweeps of one stage do not depend on each other
    int blocks_in_plane;
  };

  std::vector<Sweep> sweeps;  // empty if the sweeps are to run unfused
  int threads = 0;            // the block size
  int blocks = 0;             // the occupancy, in blocks per multiprocessor
  Index shared_bytes = 0;
  int lag = 0;  // the number of planes from one stage to the next

  [[nodiscard]] int blocks_in_round() const;
  [[nodiscard]] Index blocks_in_launch(Index planes) const {
    return (planes + Index{sweeps.back().stage} * lag) * blocks_in_round();
  }
  [[nodiscard]] std::string name() const;
};

// The possible plans, the best first. `sweep_plans` are the plans of the sweeps on their own.
std::vector<PlaneFusionPlan> plan_plane_fusion(std::span<const SweepSpec> specs,
                                               std::span<const SweepPlan> sweep_plans,
                                               const Index3& count, const DeviceLimits& limits);

}  // namespace quench::cuda

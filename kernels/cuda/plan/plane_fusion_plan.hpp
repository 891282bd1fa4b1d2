// How the sweeps of a relay share one kernel; see device/plane_fusion.cuh.
#pragma once

#include "kernels/cuda/plan/sweep_plan.hpp"

namespace quench::cuda {

struct PlaneFusionPlan {
  struct Sweep {
    SweepPlan plan;
    int stage;  // the sweeps of one stage do not depend on each other
    int blocks_in_plane;
  };

  std::vector<Sweep> sweeps;  // with none, the sweeps run apart
  int threads = 0;            // of a block
  int blocks = 0;             // that fit on a multiprocessor
  Index shared_bytes = 0;
  int lag = 0;  // in planes, from one stage to the next

  [[nodiscard]] int blocks_in_round() const;
  [[nodiscard]] Index blocks_in_launch(Index planes) const {
    return (planes + Index{sweeps.back().stage} * lag) * blocks_in_round();
  }
  [[nodiscard]] std::string name() const;
};

// The best first. `sweep_plans` are those of the sweeps apart.
std::vector<PlaneFusionPlan> plan_plane_fusion(std::span<const SweepSpec> specs,
                                               std::span<const SweepPlan> sweep_plans,
                                               const Index3& count, const DeviceLimits& limits);

}  // namespace quench::cuda

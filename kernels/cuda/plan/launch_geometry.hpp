// How many blocks and threads each kind of kernel is launched with.
#pragma once

#include <array>

#include "kernels/cuda/device/arguments.cuh"
#include "kernels/cuda/plan/register_stencil_plan.hpp"
#include "kernels/cuda/plan/shared_stencil_plan.hpp"

namespace quench::cuda {

constexpr Index kMaxBlocksAlongAxis = 65535;

constexpr int kPointwiseThreads = 256;

struct Geometry {
  std::array<unsigned, 3> blocks{1, 1, 1};
  std::array<unsigned, 3> threads{1, 1, 1};
  unsigned shared_bytes = 0;
  bool blocks_wait = false;   // blocks wait for those that started earlier
  bool launch_bound = false;  // the kernel may take less time than its launch

  auto operator<=>(const Geometry&) const = default;
};

Geometry pointwise_geometry(const Block& block, Index most_blocks, Index most_threads_along_x);
Geometry sweep_geometry(const Block& block, const SweepPlan& plan, Precision precision);

// The geometry of each kind of stencil. Each function also tells `header` where the tiles lie.
Geometry stencil_geometry(const Launch& launch, const RegisterStencilPlan& plan,
                          const DeviceLimits& limits, device::LaunchHeader& header);
Geometry stencil_geometry(const Launch& launch, const SharedStencilPlan& plan,
                          const DeviceLimits& limits, device::LaunchHeader& header);

}  // namespace quench::cuda

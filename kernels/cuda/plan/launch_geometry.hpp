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

// What a launch covers.
struct Work {
  Block block;  // of each member
  Index members = 1;
  bool reduces = false;
};

Geometry pointwise_geometry(const Work& work, const DeviceLimits& limits,
                            Index most_threads_along_x);
Geometry sweep_geometry(const Work& work, const SweepPlan& plan, Precision precision);
// The second stage of `reductions` for each member, each over so many partial results.
Geometry finish_geometry(Index reductions, Index members, int partials);

// The geometry of each kind of stencil. Each function also tells `header` where the tiles lie. The
// blocks along z count the members, and may be more than one launch can hold.
Geometry stencil_geometry(const Launch& launch, Index members, const RegisterStencilPlan& plan,
                          const DeviceLimits& limits, device::LaunchHeader& header);
Geometry stencil_geometry(const Launch& launch, Index members, const SharedStencilPlan& plan,
                          const DeviceLimits& limits, device::LaunchHeader& header);

}  // namespace quench::cuda

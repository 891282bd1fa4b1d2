// How a stencil is laid over shared memory and blocks; see device/shared_stencil.cuh.
#pragma once

#include "kernels/cuda/plan/sweep_plan.hpp"
#include "kernels/stencil_layers.hpp"

namespace quench::cuda {

struct SharedStencilPlan {
  struct Shape {
    int width, height;  // the points of a tile along x and y
    int threads;
    int ahead;          // how many planes before their use the arrays are fetched
    int fewest_blocks;  // the shape is taken only at this occupancy or more
  };
  struct Ring {
    ArrayType type;
    Margin margin;
    int planes = 1;
    Index first_byte = 0;
  };

  std::vector<StencilLayers::Layer> layers;
  // Arrays that lack an axis have no ring buffer, and are read straight from global memory.
  std::map<StencilSource, Ring> rings{};
  int warm_up = 0;  // the steps of a march before its first output

  Shape shape{};
  int blocks = 1;  // the occupancy, in blocks per multiprocessor
  Index shared_bytes = 0;
  bool saves_passes = false;  // the march is long, and repeats little of its work

  [[nodiscard]] std::string name() const;
};

// The possible plans, the best first. There are none if the stencil does not fit, or would run as
// well as a plain map.
std::vector<SharedStencilPlan> plan_shared_stencil(const StencilSpec& spec,
                                                   const DeviceLimits& limits);

}  // namespace quench::cuda

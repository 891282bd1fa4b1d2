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
  std::map<StencilSource, Ring> rings{};  // tables along fewer axes are read straight from memory
  int warm_up = 0;                        // steps of a march before its first output

  Shape shape{};
  int blocks = 1;  // that fit on a multiprocessor
  Index shared_bytes = 0;
  bool saves_passes = false;  // it marches over a large block, and repeats little of its work

  [[nodiscard]] std::string name() const;
};

// The best first. None if the stencil does not fit, or would run as well as a plain map.
std::vector<SharedStencilPlan> plan_shared_stencil(const StencilSpec& spec,
                                                   const DeviceLimits& limits);

}  // namespace quench::cuda

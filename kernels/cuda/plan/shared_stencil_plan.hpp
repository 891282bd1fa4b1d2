// How a stencil is laid over shared memory and blocks; see device/rings.cuh.
#pragma once

#include "kernels/cuda/plan/sweep_plan.hpp"
#include "kernels/stencil_layers.hpp"

namespace quench::cuda {

struct SharedStencilPlan {
  struct Ring {
    ArrayType type;
    Margin margin;
    int planes = 1;
    Index first_byte = 0;
  };

  std::vector<StencilLayers::Layer> layers;
  std::map<StencilSource, Ring> rings{};  // tables along fewer axes are read straight from memory
  int warm_up = 0;                        // steps of a march before its first output
  int ahead = 1;

  int width = 0;
  int height = 0;
  int threads = 0;
  int blocks = 1;  // that fit on a multiprocessor
  Index shared_bytes = 0;
  bool saves_passes = false;  // it marches over a large block, and repeats little of its work

  [[nodiscard]] std::string name() const;
};

// The best first. None if the stencil does not fit, or would run as well as a plain map.
std::vector<SharedStencilPlan> plan_rings(const StencilSpec& spec, const DeviceLimits& limits);

}  // namespace quench::cuda

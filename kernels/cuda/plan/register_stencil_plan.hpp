// How a stencil is laid over registers, shared memory and blocks; see device/register_stencil.cuh.
#pragma once

#include <map>
#include <vector>

#include "kernels/cuda/device/arguments.cuh"
#include "kernels/cuda/plan/sweep_plan.hpp"
#include "kernels/stencil_layers.hpp"

namespace quench::cuda {

struct RegisterStencilPlan {
  struct Queue {
    int lag = 0;   // how many planes the newest one is behind the march
    int ages = 1;  // how many planes the queue holds
    int parts = 1;
    Precision precision = Precision::kDouble;
  };

  std::map<StencilSource, Queue> queues;
  std::vector<int> output_lags;
  // The slot in shared memory of each plane whose outer rows go to other warps. The key is the
  // plane's source, part and age.
  std::map<std::tuple<StencilSource, int, int>, int> shared;
  AxisSet axes = 0;  // the axes along which neighbours are read
  int march_axis = 2;
  int reach = 0;
  Index table_entries = 0;  // the entries of lookup tables that lie in shared memory
  Precision arithmetic = Precision::kDouble;
  Index3 between_walls{};

  int rows = 1;      // the rows of a thread's patch
  int warps = 1;     // the warps of a block
  int blocks = 1;    // the occupancy, in blocks per multiprocessor
  int ahead = 2;     // how many planes are on their way from memory
  int unrolled = 3;  // the planes in one iteration of the march's loop

  [[nodiscard]] int row_axis() const { return 3 - march_axis; }
  [[nodiscard]] int overlap_columns() const { return (reach + 1) / 2 * 2; }
  [[nodiscard]] int overlap_rows() const { return axes == kAllAxes ? reach : 0; }
  [[nodiscard]] int core_width() const { return 2 * (device::kWarp - overlap_columns()); }
  [[nodiscard]] int core_height() const { return rows * warps - 2 * overlap_rows(); }
  [[nodiscard]] int arrays() const;  // how many are read; a complex one counts as two
  [[nodiscard]] Index shared_bytes() const;
  [[nodiscard]] std::string name() const;

  // The age, in its queue, of the plane that a reader with this lag wants.
  [[nodiscard]] int age_of(const formula::Leaf& leaf, const StencilSource& source, int lag) const {
    return lag - queues.at(source).lag - leaf.offset[march_axis];
  }
};

// The possible plans, the best first. There are none if the stencil does not fit, or has so much
// arithmetic that overlapping tiles would cost more than they save.
std::vector<RegisterStencilPlan> plan_register_stencil(const StencilSpec& spec, Index table_entries,
                                                       const DeviceLimits& limits);

}  // namespace quench::cuda

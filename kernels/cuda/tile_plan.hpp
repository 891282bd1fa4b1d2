// How a stencil is laid over registers, shared memory and blocks; see device/tile.cuh.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "kernels/cuda/sweep_shape.hpp"

namespace quench::cuda {

struct TilePlan {
  // An array or an interim: the kind of leaf that reads it, and its number.
  using Source = std::pair<formula::Op, int>;
  struct Queue {
    int lag = 0;   // how many planes its newest is behind the march
    int ages = 1;  // how many it holds
  };

  std::map<Source, Queue> queues;
  std::vector<int> output_lags;
  // The planes whose outer rows pass through shared memory, by source and age, with their slots.
  std::map<std::pair<Source, int>, int> shared;
  AxisSet axes = 0;  // along which it reads neighbours
  int march_axis = 2;
  int reach = 0;
  Index table_entries = 0;  // of the tables that it looks into, which are kept in shared memory
  Precision arithmetic = Precision::kDouble;

  int rows = 1;    // of a thread
  int warps = 1;   // of a block
  int blocks = 1;  // that fit on a multiprocessor

  [[nodiscard]] int row_axis() const { return 3 - march_axis; }
  [[nodiscard]] int rim_columns() const { return (reach + 1) / 2 * 2; }
  [[nodiscard]] int rim_rows() const { return axes == kAllAxes ? reach : 0; }
  [[nodiscard]] int core_width() const;
  [[nodiscard]] int core_height() const { return rows * warps - 2 * rim_rows(); }
  [[nodiscard]] int arrays() const;  // that it reads
  [[nodiscard]] Index shared_bytes() const;

  // The age, in its queue, of the plane that a reader with this lag wants.
  [[nodiscard]] int age_of(const formula::Leaf& leaf, const Source& source, int lag) const {
    return lag - queues.at(source).lag - leaf.offset[march_axis];
  }

  // How long a march keeps the card evenly busy, given that each march has a start and an end.
  [[nodiscard]] Index planes_per_block(Index tiles, Index planes, const DeviceLimits& limits) const;
};

// Nothing if the stencil does not fit, or has so much arithmetic that overlapping tiles would cost
// more than they save.
std::optional<TilePlan> plan_tiles(const StencilSpec& spec, const DeviceLimits& limits);

}  // namespace quench::cuda

// How a fused sweep is laid over threads and shared memory.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/operations.hpp"

namespace quench::cuda {

constexpr int kMostRegisters = 255;  // of a thread

struct DeviceLimits {
  int multiprocessors;
  Index shared_bytes_per_block;
  Index shared_bytes_per_multiprocessor;
  int threads_per_multiprocessor;
  Index cache_bytes;  // of the last level

  static constexpr Index kDriversSharedBytes = 1 << 10;  // of each block

  // On a multiprocessor, as far as their shared memory goes.
  [[nodiscard]] int blocks_that_fit(Index shared_bytes) const {
    if (shared_bytes > shared_bytes_per_block) return 0;
    return static_cast<int>(shared_bytes_per_multiprocessor / (shared_bytes + kDriversSharedBytes));
  }
};

constexpr int kShortestFused = 16;
constexpr int kLongestFused = 4096;

// How the rows of a line in shared memory keep out of each other's banks.
enum class RowLayout : std::uint8_t { kPadded, kSkewed, kUnpadded };

struct SweepPlan {
  std::vector<int> radices;  // of the stages, at least two
  int threads = 1;           // for each line
  int lines = 1;             // in a block
  int blocks = 1;            // that must fit on a multiprocessor; this caps the registers
  int carried = 1;           // values on each line
  RowLayout rows = RowLayout::kPadded;
  int least_block_threads = 0;
  // In registers, loaded while the kernel before still runs. A grid that cannot fill the card has
  // those to spare, and would wait out each load.
  bool preloads_twiddles = false;

  [[nodiscard]] int length() const;
  [[nodiscard]] int elements() const;  // of each carried value: the most that a thread holds
  [[nodiscard]] int block_threads() const;
  [[nodiscard]] int row_pitch() const {
    return length() / radices[0] | (rows == RowLayout::kPadded ? 1 : 0);
  }
  [[nodiscard]] int line_pitch() const { return radices[0] * row_pitch(); }
  [[nodiscard]] Index shared_bytes(Precision precision) const;
  [[nodiscard]] std::string name() const;
};

// Nothing if the length is not 2^a 3^b 5^c from 16 to 4096, or a line does not fit the card.
std::optional<SweepPlan> plan_sweep(const SweepSpec& spec, const DeviceLimits& limits);

// How many such blocks fit on a multiprocessor without spilling.
int occupancy(const SweepPlan& plan, const SweepSpec& spec, const DeviceLimits& limits);

// `plan`, and then others that give the same bits.
std::vector<SweepPlan> alternatives_to(const SweepPlan& plan, const SweepSpec& spec,
                                       const DeviceLimits& limits);

}  // namespace quench::cuda

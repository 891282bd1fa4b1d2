// How a fused sweep is laid over threads and shared memory.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/operations.hpp"

namespace quench::cuda {

constexpr int kMostRegisters = 255;  // the hardware's limit for a thread

struct DeviceLimits {
  int multiprocessors;
  Index shared_bytes_per_block;
  Index shared_bytes_per_multiprocessor;
  int threads_per_multiprocessor;
  Index cache_bytes;  // the size of the L2 cache

  static constexpr Index kDriversSharedBytes = 1 << 10;  // reserved in each block

  // How many blocks fit on a multiprocessor, as far as their shared memory goes.
  [[nodiscard]] int blocks_that_fit(Index shared_bytes) const {
    if (shared_bytes > shared_bytes_per_block) return 0;
    return static_cast<int>(shared_bytes_per_multiprocessor / (shared_bytes + kDriversSharedBytes));
  }
};

constexpr int kShortestFused = 16;
constexpr int kLongestFused = 4096;

// How the rows of a line in shared memory avoid bank conflicts.
enum class RowLayout : std::uint8_t { kPadded, kSkewed, kUnpadded };

struct SweepPlan {
  std::vector<int> radices;  // one for each stage, and at least two
  int threads = 1;           // the threads of each line
  int lines = 1;             // the lines of a block
  int blocks = 1;            // the occupancy to compile for, which caps the registers
  int carried = 1;           // the number of values on each line
  RowLayout rows = RowLayout::kPadded;
  int least_block_threads = 0;
  // Whether the twiddles are loaded into registers while the previous kernel still runs. A grid
  // that cannot fill the card has registers to spare, and would otherwise wait out each load.
  bool preloads_twiddles = false;

  [[nodiscard]] int length() const;
  [[nodiscard]] int elements() const;  // the most that a thread holds of each carried value
  [[nodiscard]] int block_threads() const;
  // The blocks of a launch. Members share blocks unless the sweep reduces.
  [[nodiscard]] Index blocks_for(Index lines_of_member, Index members, bool reduces) const;
  [[nodiscard]] int row_pitch() const {
    return length() / radices[0] | (rows == RowLayout::kPadded ? 1 : 0);
  }
  [[nodiscard]] int line_pitch() const { return radices[0] * row_pitch(); }
  [[nodiscard]] Index shared_bytes(Precision precision) const;
  [[nodiscard]] std::string name() const;
};

// The best plan. There is none if the length is not 2^a 3^b 5^c from 16 to 4096, or if a line does
// not fit the card.
std::optional<SweepPlan> plan_sweep(const SweepSpec& spec, const DeviceLimits& limits);

// How many blocks of this plan fit on a multiprocessor without spilling.
int occupancy(const SweepPlan& plan, const SweepSpec& spec, const DeviceLimits& limits);

// The plans that tuning may try: `plan` first, and then others that give the same bits.
std::vector<SweepPlan> alternatives_to(const SweepPlan& plan, const SweepSpec& spec,
                                       const DeviceLimits& limits);

}  // namespace quench::cuda

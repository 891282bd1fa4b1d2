// How a fused sweep is laid over threads and shared memory.
#pragma once

#include <optional>
#include <vector>

#include "kernels/operations.hpp"

namespace quench::cuda {

struct DeviceLimits {
  int multiprocessors;
  Index shared_bytes_per_block;
  Index shared_bytes_per_multiprocessor;
  int threads_per_multiprocessor;
};

struct SweepShape {
  std::vector<int> radices;  // of the stages, at least two
  int threads = 1;           // for each line
  int lines = 1;             // in a block
  int blocks = 1;            // that must fit on a multiprocessor; this caps the registers
  int carried = 1;           // values on each line

  [[nodiscard]] int length() const;
  [[nodiscard]] int elements() const;  // of each carried value: the most that a thread holds
  [[nodiscard]] int block_threads() const;
  [[nodiscard]] int row_pitch() const { return length() / radices[0] | 1; }
  [[nodiscard]] int line_pitch() const { return radices[0] * row_pitch(); }
  [[nodiscard]] Index shared_bytes(Precision precision) const;
};

// Nothing if the length is not 2^a 3^b 5^c from 16 to 4096, or a line does not fit the card.
std::optional<SweepShape> choose_shape(const SweepSpec& spec, const DeviceLimits& limits);

}  // namespace quench::cuda

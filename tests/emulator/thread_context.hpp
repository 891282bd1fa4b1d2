// What an emulated kernel and the scheduler that runs its threads know of each other.
#pragma once

#include <cstddef>

namespace quench::emulator {

struct Dim3 {
  unsigned x, y, z;
};

struct ThreadContext {
  Dim3 thread, block, block_size, grid_size;
  void (*sync_block)();
  void (*sync_warp)();
  double (*shuffle_down)(double value, int distance);  // or up, if that is negative
};

// Exported by each compiled kernel as `quench_emulated`.
struct EmulatedKernel {
  ThreadContext* context;
  void (*run)(const void* arguments);
  void (*finish)(const void* arguments);
  std::byte* (*shared_memory)();
};

// After the dynamic shared memory that a launch asks for; the kernel must leave it alone.
constexpr std::size_t kGuardBytes = 4096;
constexpr std::size_t kMaxSharedBytes = 227 << 10;

}  // namespace quench::emulator

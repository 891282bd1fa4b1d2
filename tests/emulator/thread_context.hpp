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
  double (*shuffle_down)(double value, int distance);  // a negative distance shuffles up
};

// Exported by each compiled kernel as `quench_emulated`.
struct EmulatedKernel {
  ThreadContext* context;
  void (*run)(const void* arguments);
  void (*finish)(const void* arguments);
  std::byte* (*shared_memory)();
};

// The guard bytes follow the dynamic shared memory that a launch asks for, and the kernel must
// leave them alone.
constexpr std::size_t kGuardBytes = 4096;
constexpr std::size_t kMaxSharedBytes = 227 << 10;

}  // namespace quench::emulator

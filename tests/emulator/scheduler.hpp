// Runs a kernel's threads as fibres that yield only at barriers and shuffles. Each thread and each
// warp gets as far ahead of the others as CUDA allows, so a missing barrier spoils the result in
// one of the two orders.
#pragma once

#include <cstdint>

#include "kernels/cuda/generated_backend.hpp"
#include "tests/emulator/thread_context.hpp"

namespace quench::emulator {

enum class Order : std::uint8_t { kForward, kReverse };

// Throws if the threads disagree about a barrier, or overrun their shared memory.
void run_grid(const EmulatedKernel& kernel, cuda::Module::Entry entry,
              const cuda::Geometry& geometry, const void* arguments, Order order);

}  // namespace quench::emulator

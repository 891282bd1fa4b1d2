// The CUDA keywords and built-ins that the generated kernels use, defined for a host compiler.
#pragma once

#include <cmath>

#include "tests/emulator/thread_context.hpp"

using std::fma;

// NOLINTBEGIN(readability-identifier-naming): CUDA's own names
#define __global__
#define __device__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __shared__ thread_local  // all fibres run on one host thread, one block at a time

static quench::emulator::ThreadContext context;
static const quench::emulator::Dim3& threadIdx = context.thread;
static const quench::emulator::Dim3& blockIdx = context.block;
static const quench::emulator::Dim3& blockDim = context.block_size;
static const quench::emulator::Dim3& gridDim = context.grid_size;

static inline void __syncthreads() { context.sync_block(); }
static inline void __syncwarp() { context.sync_warp(); }
template <class Real>
static Real __shfl_down_sync(unsigned /*mask*/, Real value, int distance) {
  return static_cast<Real>(context.shuffle_down(value, distance));
}
template <class Real>
static Real __shfl_up_sync(unsigned mask, Real value, int distance) {
  return __shfl_down_sync(mask, value, -distance);
}
static inline bool __any_sync(unsigned mask, bool holds) {
  double any = holds ? 1 : 0;
  for (int distance = 1; distance < 32; distance *= 2)
    any += __shfl_down_sync(mask, any, distance) + __shfl_up_sync(mask, any, distance);
  return any > 0;
}
static inline unsigned atomicInc(unsigned* address, unsigned last) {
  const unsigned old = *address;
  *address = old >= last ? 0 : old + 1;
  return old;
}
static inline double __ldg(const double* address) { return *address; }
// NOLINTEND(readability-identifier-naming)

// Sums and extremes in double: within a thread, then a block, then over blocks in a second kernel.
// There are no atomics, so the order, and with it the bits, is the same at every launch.
#pragma once

#include "kernels/cuda/device/arguments.cuh"
#include "kernels/cuda/device/ordering.cuh"
#include "kernels/formula/point_math.hpp"

namespace quench::device {

// Reduces a value over the warp. Lane 0 gets the result.
__device__ __forceinline__ double across_warp(ReduceOp op, double value) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value = combine(op, value, __shfl_down_sync(~0U, value, distance));
  }
  return value;
}

__device__ __forceinline__ double across_warps(ReduceOp op, const double* of_warps, int warps) {
  double result = of_warps[0];
  for (int warp = 1; warp < warps; ++warp) result = combine(op, result, of_warps[warp]);
  return result;
}

template <ReduceOp... Ops>
class Reducer {
 public:
  static constexpr int kCount = sizeof...(Ops);

  __device__ __forceinline__ void add(int which, double term) {
    values_[which] = combine(op_of(which), values_[which], term);
  }

  // Reduces over the block, and stores its partial results. Every thread of the block must call
  // this. `Threads` is a whole number of warps, and at least the block's `warps`.
  template <int Threads>
  __device__ __forceinline__ void store_partials(const LaunchHeader& header, int thread, int block,
                                                 unsigned member = 0,
                                                 int warps = Threads / kWarp) const {
    if constexpr (kCount > 0) {
      __shared__ double of_warps[kCount][Threads / kWarp];
#pragma unroll
      for (int which = 0; which < kCount; ++which) {
        const double value = across_warp(op_of(which), values_[which]);
        if (thread % kWarp == 0) of_warps[which][thread / kWarp] = value;
      }
      __syncthreads();
      if (thread < kCount) {
        header
            .partials[(static_cast<long long>(member) * kCount + thread) * header.blocks + block] =
            across_warps(op_of(thread), of_warps[thread], warps);
      }
    }
  }

  // The second stage: results[i] = the reduction over b of partials[i][b]. Block i does reduction
  // i, and its threads stride over b.
  __device__ static void finish(const LaunchHeader& header) {
    __shared__ double of_warps[kFinishThreads / kWarp];
    const ReduceOp op = op_of(static_cast<int>(blockIdx.x));
    const double* partials = header.partials + static_cast<long long>(blockIdx.x) * header.blocks;
    double value = identity(op);
    for (int block = static_cast<int>(threadIdx.x); block < header.blocks;
         block += kFinishThreads) {
      value = combine(op, value, partials[block]);
    }
    value = across_warp(op, value);
    if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = value;
    __syncthreads();
    if (threadIdx.x == 0) {
      header.host_results[blockIdx.x] = header.device_results[blockIdx.x] =
          across_warps(op, of_warps, kFinishThreads / kWarp);
    }
  }

  // The second stage for several members. Each reduction of each member takes one thread, or a warp
  // that strides over b.
  __device__ static void finish(const LaunchHeader& header, unsigned members) {
    if constexpr (kCount > 0) {
      const int threads = finishing_threads(header.blocks);
      const unsigned thread = blockIdx.x * kFinishThreads + threadIdx.x;
      const unsigned result = thread / threads;
      if (result >= members * kCount) return;
      const ReduceOp op = op_of(static_cast<int>(result % kCount));
      const double* partials = header.partials + static_cast<long long>(result) * header.blocks;
      const int first = static_cast<int>(thread % threads);
      double value = identity(op);
      for (int block = first; block < header.blocks; block += threads)
        value = combine(op, value, partials[block]);
      if (threads > 1) value = across_warp(op, value);
      if (first == 0) header.host_results[result] = header.device_results[result] = value;
    }
  }

 private:
  // The operator of one reduction. Indexing an array instead would cost the kernel a stack frame.
  __device__ __forceinline__ static ReduceOp op_of([[maybe_unused]] int which) {
    ReduceOp found = ReduceOp::kSum;
    [[maybe_unused]] int i = 0;
    ((found = i++ == which ? Ops : found), ...);
    return found;
  }

  double values_[kCount + 1] = {identity(Ops)...};
};

}  // namespace quench::device

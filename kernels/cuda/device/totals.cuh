// Sums and extremes in double: within a thread, then a block, then over blocks in a second kernel.
// There are no atomics, so the order, and with it the bits, is the same at every launch.
#pragma once

#include "kernels/cuda/device/arguments.cuh"
#include "kernels/cuda/device/ordering.cuh"
#include "kernels/formula/point_math.hpp"

namespace quench::device {

enum Fold : unsigned char { kSum, kMin, kMax };

__device__ __forceinline__ double identity(Fold fold) {
  const auto infinity = point_math::bit_cast<double>(0x7FF0000000000000ULL);
  if (fold == kSum) return 0;
  return fold == kMin ? infinity : -infinity;
}

__device__ __forceinline__ double combine(Fold fold, double a, double b) {
  if (fold == kSum) return a + b;
  return fold == kMin ? point_math::Min::of(a, b) : point_math::Max::of(a, b);
}

// Lane 0 gets the warp's total.
__device__ __forceinline__ double across_warp(Fold fold, double value) {
#pragma unroll
  for (int distance = kWarp / 2; distance > 0; distance /= 2) {
    value = combine(fold, value, __shfl_down_sync(~0U, value, distance));
  }
  return value;
}

__device__ __forceinline__ double across_warps(Fold fold, const double* of_warps, int warps) {
  double total = of_warps[0];
  for (int warp = 1; warp < warps; ++warp) total = combine(fold, total, of_warps[warp]);
  return total;
}

template <Fold... Folds>
class Totals {
 public:
  __device__ __forceinline__ void add(int total, double term) {
    values_[total] = combine(fold(total), values_[total], term);
  }

  // Every thread of the block must call this. Threads is a whole number of warps.
  template <int Threads>
  __device__ __forceinline__ void store_partials(const LaunchHeader& header, int thread,
                                                 int block) const {
    if constexpr (kCount > 0) {
      __shared__ double of_warps[kCount][Threads / kWarp];
#pragma unroll
      for (int total = 0; total < kCount; ++total) {
        const double value = across_warp(fold(total), values_[total]);
        if (thread % kWarp == 0) of_warps[total][thread / kWarp] = value;
      }
      __syncthreads();
      if (thread < kCount) {
        header.partials[static_cast<long long>(thread) * header.blocks + block] =
            across_warps(fold(thread), of_warps[thread], Threads / kWarp);
      }
    }
  }

  // totals[i] = fold over b of partials[i][b]. Block i does total i; its threads stride over b.
  __device__ static void finish(const LaunchHeader& header) {
    __shared__ double of_warps[kFinishThreads / kWarp];
    const Fold kind = fold(static_cast<int>(blockIdx.x));
    const double* partials = header.partials + static_cast<long long>(blockIdx.x) * header.blocks;
    double value = identity(kind);
    for (int block = static_cast<int>(threadIdx.x); block < header.blocks;
         block += kFinishThreads) {
      value = combine(kind, value, partials[block]);
    }
    value = across_warp(kind, value);
    if (threadIdx.x % kWarp == 0) of_warps[threadIdx.x / kWarp] = value;
    __syncthreads();
    if (threadIdx.x == 0) {
      header.totals[blockIdx.x] = header.device_results[blockIdx.x] =
          across_warps(kind, of_warps, kFinishThreads / kWarp);
    }
  }

 private:
  static constexpr int kCount = sizeof...(Folds);

  // No array is indexed, which would cost the kernel a stack frame.
  __device__ __forceinline__ static Fold fold([[maybe_unused]] int total) {
    Fold found = kSum;
    [[maybe_unused]] int i = 0;
    ((found = i++ == total ? Folds : found), ...);
    return found;
  }

  double values_[kCount + 1] = {identity(Folds)...};
};

}  // namespace quench::device

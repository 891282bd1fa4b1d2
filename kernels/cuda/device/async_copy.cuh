// Asynchronous copies from global to shared memory (cp.async), which need no register. Cards before
// compute capability 8.0 copy at once instead.
#pragma once

namespace quench::device {

template <class Value>
__device__ __forceinline__ void start_copy(Value* to, const Value* from) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const auto place = static_cast<unsigned>(__cvta_generic_to_shared(to));
  if constexpr (sizeof(Value) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" : : "r"(place), "l"(from));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;"
                 :
                 : "r"(place), "l"(from), "n"(sizeof(Value)));
  }
#else
  *to = *from;
#endif
}

// Waits for all the copies that this thread has started.
__device__ __forceinline__ void wait_for_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" : : : "memory");
#endif
}

// Groups the copies that this thread has started since the last commit into one batch.
__device__ __forceinline__ void commit_copies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" : : : "memory");
#endif
}

template <int Batches>
__device__ __forceinline__ void wait_for_older_batches() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" : : "n"(Batches) : "memory");
#endif
}

}  // namespace quench::device

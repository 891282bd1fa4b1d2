// How kernels and blocks wait for each other.
#pragma once

namespace quench::device {

// Every kernel calls this before it touches an array. Where the card can, it is launched while the
// one before still runs, which hides the launch.
__device__ __forceinline__ void follow_earlier_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" : : : "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Counts this block, once all that it has stored can be seen.
__device__ __forceinline__ void count_block(unsigned* counter) {
  __syncthreads();
  if (threadIdx.x != 0) return;
#ifdef __CUDA_ARCH__
  asm volatile("red.release.gpu.global.add.u32 [%0], 1;" : : "l"(counter) : "memory");
#else
  ++*counter;
#endif
}

// Only for blocks of a lower index, which the card starts first. The counter may wrap around.
__device__ __forceinline__ void await_blocks(const unsigned* counter, unsigned count) {
  for (unsigned seen = count - 1; threadIdx.x == 0 && static_cast<int>(seen - count) < 0;) {
#ifdef __CUDA_ARCH__
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
#else
    seen = *counter;
    if (static_cast<int>(seen - count) < 0) __builtin_trap();  // no other block is running
#endif
  }
  __syncthreads();
}

}  // namespace quench::device

// How kernels and blocks wait for each other.
#pragma once

namespace quench::device {

// Waits for the previous kernel to finish. Every kernel calls this before it touches an array: with
// programmatic dependent launch, a kernel starts while the previous one still runs, which hides the
// launch.
__device__ __forceinline__ void await_previous_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" : : : "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Adds this block to a counter, once all that the block has stored is visible to other blocks.
__device__ __forceinline__ void count_block(unsigned* counter) {
  __syncthreads();
  if (threadIdx.x != 0) return;
#ifdef __CUDA_ARCH__
  asm volatile("red.release.gpu.global.add.u32 [%0], 1;" : : "l"(counter) : "memory");
#else
  ++*counter;
#endif
}

// Returns how many blocks of this launch have started before this one. CUDA does not promise to
// start them in the order of blockIdx. The last ticket leaves the counter at 0 for the next launch.
__device__ __forceinline__ unsigned take_ticket(unsigned* counter) {
  __shared__ unsigned ticket;
  if (threadIdx.x == 0) ticket = atomicInc(counter, gridDim.x - 1);
  __syncthreads();
  return ticket;
}

// Spins until the counter, which may wrap around, reaches `count`. A block may wait only for blocks
// with earlier tickets, which have started and so will end.
__device__ __forceinline__ void await_blocks(const unsigned* counter, unsigned count) {
  for (unsigned seen = count - 1; threadIdx.x == 0 && static_cast<int>(seen - count) < 0;) {
#ifdef __CUDA_ARCH__
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(counter) : "memory");
#else
    seen = *counter;
    if (static_cast<int>(seen - count) < 0) __builtin_trap();  // the emulator runs no other block
#endif
  }
  __syncthreads();
}

}  // namespace quench::device

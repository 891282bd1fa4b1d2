// From compute capability 9.0 on, a kernel is launched while the one before it still runs. That
// hides the gap between kernels, which is a third of a step on small grids.
#pragma once

namespace quench::device {

// Every kernel must call this before it touches memory.
__device__ __forceinline__ void follow_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

}  // namespace quench::device

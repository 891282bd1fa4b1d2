// Shows the device code to the host's warnings and to clang-tidy, which see no generated kernel.
#include "tests/emulator/cuda_on_cpu.hpp"
// The CUDA keywords must be defined before the device headers.
#include "kernels/cuda/device/plane_fusion.cuh"
#include "kernels/cuda/device/pointwise.cuh"
#include "kernels/cuda/device/register_stencil.cuh"
#include "kernels/cuda/device/shared_stencil.cuh"
#include "kernels/cuda/device/sweep.cuh"

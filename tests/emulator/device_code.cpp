// Shows the device code to the host's warnings and to clang-tidy, which see no generated kernel.
#include "tests/emulator/cuda_on_cpu.hpp"
// The order matters.
#include "kernels/cuda/device/pointwise.cuh"
#include "kernels/cuda/device/relay.cuh"
#include "kernels/cuda/device/rings.cuh"
#include "kernels/cuda/device/sweep.cuh"
#include "kernels/cuda/device/tile.cuh"

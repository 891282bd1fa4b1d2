#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

namespace quench::cuda {

// Kernels run asynchronously, so the failure may be that of earlier work.
inline void check(cudaError_t result, const char* action) {
  if (result != cudaSuccess) {
    cudaGetLastError();  // so that cuFFT does not take a failure that was handled for its own
    throw std::runtime_error(std::string("CUDA failed ") + action + ": " +
                             cudaGetErrorString(result));
  }
}

}  // namespace quench::cuda

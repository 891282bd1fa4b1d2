// Turns a failed call of the CUDA runtime into an exception.
#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

namespace quench::cuda {

// Kernels run asynchronously, so the failure that a call reports may come from earlier work.
inline void check(cudaError_t result, const char* action) {
  if (result != cudaSuccess) {
    cudaGetLastError();  // clear the error, or cuFFT would later report it as its own
    throw std::runtime_error(std::string("CUDA failed ") + action + ": " +
                             cudaGetErrorString(result));
  }
}

}  // namespace quench::cuda

#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "kernels/backend.hpp"

namespace quench::cuda {

std::unique_ptr<Fft> make_cufft(Backend& backend, const FftSpec& spec, cudaStream_t stream);

}  // namespace quench::cuda

// The Fft operation by cuFFT.
#pragma once

#include <memory>

#include "kernels/backend.hpp"
#include "kernels/cuda/runtime/stream.hpp"

namespace quench::cuda {

std::unique_ptr<Fft> make_cufft(Backend& backend, const FftSpec& spec, Stream& stream);

}  // namespace quench::cuda

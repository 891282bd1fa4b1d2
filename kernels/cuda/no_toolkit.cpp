// Stands in for backend.cpp in a build without the CUDA toolkit.
#include <stdexcept>

#include "kernels/cuda/backend.hpp"

namespace quench::cuda {

std::string toolkit_version() { return ""; }

Survey find_gpus() { return {{}, "this build has no GPU back end"}; }

std::unique_ptr<Backend> make_backend(const Gpu& /*gpu*/, FftChoice /*fft*/) {
  throw std::logic_error(find_gpus().why_none);
}

}  // namespace quench::cuda

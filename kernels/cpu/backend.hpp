// The CPU back end, which evaluates formulas in vectorised loops on OpenMP threads.
#pragma once

#include <memory>

#include "kernels/backend.hpp"

namespace quench::cpu {

// The back end runs on as many threads as OpenMP is set to use.
std::unique_ptr<Backend> make_backend(FftChoice fft);

// The memory that this machine can still give, or the limit of the job's control group if that is
// less.
Index available_host_bytes();

}  // namespace quench::cpu

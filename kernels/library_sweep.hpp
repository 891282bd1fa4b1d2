// The fallback for sweeps that a back end does not fuse: maps, with cuFFT or FFTW between them.
#pragma once

#include <memory>

#include "kernels/backend.hpp"

namespace quench {

// Makes a sweep of any length on any back end.
std::unique_ptr<Operation> make_library_sweep(Backend& backend, const SweepSpec& spec);

// The scratch memory that a library sweep takes.
Index library_scratch_bytes(const SweepSpec& spec);

}  // namespace quench

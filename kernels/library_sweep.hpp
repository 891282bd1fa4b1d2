#pragma once

#include <memory>

#include "kernels/backend.hpp"

namespace quench {

// A sweep of any length on any back end, made of its `map` and `fft` operations.
std::unique_ptr<Operation> make_library_sweep(Backend& backend, const SweepSpec& spec);

// The scratch memory that such a sweep takes.
Index library_scratch_bytes(const SweepSpec& spec);

}  // namespace quench

// Compiles generated text to machine code with NVRTC, which needs neither a GPU nor a driver.
#pragma once

#include <string>
#include <vector>

#include "kernels/cuda/runtime/module.hpp"

namespace quench::cuda {

struct CompiledKernel {
  std::vector<char> image;  // a cubin, or PTX for a card that is newer than the toolkit
  std::string log;          // lists the registers and spills of each kernel
};

// Compute capabilities are written as 10 * major + minor.
int oldest_supported_capability();

// Compiles for a card of this compute capability. The call is thread-safe.
CompiledKernel compile_for(int capability, const ModuleSource& source);

}  // namespace quench::cuda

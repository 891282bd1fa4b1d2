// The functions of the CUDA driver that the runtime does not offer. They are looked up when first
// used, because linking the driver would keep the program from starting on a machine without one.
#pragma once

#include <cuda.h>

namespace quench::cuda {

void* driver_address(const char* name);

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#define QUENCH_DRIVER_FUNCTION(name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(driver_address(#name))
// NOLINTEND(bugprone-macro-parentheses)

struct Driver {
  QUENCH_DRIVER_FUNCTION(cuGetErrorString);
  QUENCH_DRIVER_FUNCTION(cuModuleLoadData);
  QUENCH_DRIVER_FUNCTION(cuModuleUnload);
  QUENCH_DRIVER_FUNCTION(cuModuleGetFunction);
  QUENCH_DRIVER_FUNCTION(cuFuncSetAttribute);
  QUENCH_DRIVER_FUNCTION(cuLaunchKernelEx);
};

#undef QUENCH_DRIVER_FUNCTION

const Driver& driver();
void check_driver(CUresult result, const char* action);

}  // namespace quench::cuda

#include "kernels/cuda/runtime/driver.hpp"

#include <fmt/format.h>

#include "kernels/cuda/runtime/check.hpp"

namespace quench::cuda {

void* driver_address(const char* name) {
  void* address = nullptr;
#if CUDART_VERSION >= 12050
  constexpr unsigned kInterfaceVersion = 12000;
  check(cudaGetDriverEntryPointByVersion(name, &address, kInterfaceVersion, cudaEnableDefault),
        name);
#else
  check(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault), name);
#endif
  if (address == nullptr) throw std::runtime_error(fmt::format("the CUDA driver lacks {}", name));
  return address;
}

const Driver& driver() {
  static const Driver functions;
  return functions;
}

void check_driver(CUresult result, const char* action) {
  if (result == CUDA_SUCCESS) return;
  const char* cause = nullptr;
  if (driver().cuGetErrorString(result, &cause) != CUDA_SUCCESS) cause = "unknown error";
  throw std::runtime_error(fmt::format("CUDA failed {}: {}", action, cause));
}

}  // namespace quench::cuda

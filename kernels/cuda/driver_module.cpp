#include "kernels/cuda/driver_module.hpp"

#include <cuda.h>
#include <fmt/core.h>

#include <future>

#include "kernels/cuda/check.hpp"
#include "kernels/cuda/compiler.hpp"

namespace quench::cuda {
namespace {

// Linking the driver would keep the program from starting on a machine without one.
template <class Function>
Function* entry_point(const char* name) {
  void* address = nullptr;
#if CUDART_VERSION >= 12050
  constexpr unsigned kInterfaceVersion = 12000;
  check(cudaGetDriverEntryPointByVersion(name, &address, kInterfaceVersion, cudaEnableDefault),
        name);
#else
  check(cudaGetDriverEntryPoint(name, &address, cudaEnableDefault), name);
#endif
  if (address == nullptr) throw std::runtime_error(fmt::format("the CUDA driver lacks {}", name));
  return reinterpret_cast<Function*>(address);
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name
#define QUENCH_DRIVER_FUNCTION(name) decltype(&::name) name = entry_point<decltype(::name)>(#name)

struct Driver {
  QUENCH_DRIVER_FUNCTION(cuGetErrorString);
  QUENCH_DRIVER_FUNCTION(cuModuleLoadData);
  QUENCH_DRIVER_FUNCTION(cuModuleUnload);
  QUENCH_DRIVER_FUNCTION(cuModuleGetFunction);
  QUENCH_DRIVER_FUNCTION(cuFuncSetAttribute);
  QUENCH_DRIVER_FUNCTION(cuLaunchKernelEx);
};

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

struct Unload {
  void operator()(CUmodule module) const { driver().cuModuleUnload(module); }
};

class DriverModule final : public Module {
 public:
  DriverModule(std::string source, Index shared_bytes, int capability, cudaStream_t stream)
      : shared_bytes_(static_cast<int>(shared_bytes)),
        overlaps_(capability >= kFirstToOverlapLaunches),
        stream_(stream),
        compiled_(std::async(std::launch::async, compile_for, capability, std::move(source))) {}

  void load() override {
    if (module_) return;
    CUmodule module = nullptr;
    check_driver(driver().cuModuleLoadData(&module, compiled_.get().image.data()),
                 "to load a kernel");
    module_.reset(module);
    check_driver(driver().cuModuleGetFunction(&run_, module, "quench_run"), "to find a kernel");
    check_driver(driver().cuModuleGetFunction(&finish_, module, "quench_finish"),
                 "to find a kernel");
    check_driver(driver().cuFuncSetAttribute(run_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                             shared_bytes_),
                 "to reserve shared memory");
  }

  void launch(Entry entry, const Geometry& geometry, const void* arguments) override {
    load();
    const auto& [blocks, threads, shared_bytes, blocks_wait] = geometry;
    CUlaunchAttribute overlap{CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, {}, {}};
    overlap.value.programmaticStreamSerializationAllowed = 1;
    const CUlaunchConfig configuration{blocks[0],  blocks[1],          blocks[2],    threads[0],
                                       threads[1], threads[2],         shared_bytes, stream_,
                                       &overlap,   overlaps_ ? 1U : 0U};
    void* parameter = const_cast<void*>(arguments);
    check_driver(driver().cuLaunchKernelEx(&configuration, entry == Entry::kRun ? run_ : finish_,
                                           &parameter, nullptr),
                 "to launch a kernel");
  }

 private:
  static constexpr int kFirstToOverlapLaunches = 90;  // see follow_earlier_kernel()

  int shared_bytes_;
  bool overlaps_;
  cudaStream_t stream_;
  std::future<CompiledKernel> compiled_;
  std::unique_ptr<std::remove_pointer_t<CUmodule>, Unload> module_;
  CUfunction run_ = nullptr;
  CUfunction finish_ = nullptr;
};

}  // namespace

std::unique_ptr<Module> make_driver_module(std::string source, Index shared_bytes, int capability,
                                           cudaStream_t stream) {
  return std::make_unique<DriverModule>(std::move(source), shared_bytes, capability, stream);
}

}  // namespace quench::cuda

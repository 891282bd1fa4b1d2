#include "tests/emulator/host_compiler.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdlib>
#include <fstream>
#include <map>
#include <semaphore>
#include <stdexcept>
#include <thread>

#include "tests/support/scratch_directory.hpp"

namespace quench::emulator {
namespace {

constexpr const char* kPrologue = "#include \"tests/emulator/cuda_on_cpu.hpp\"\n";
constexpr const char* kEpilogue = R"(
alignas(16) thread_local Complex<Real> tile[(emulator::kMaxSharedBytes + emulator::kGuardBytes) / sizeof(Real) / 2];
extern "C" __attribute__((visibility("default"))) const emulator::EmulatedKernel quench_emulated{
    &context,
    [](const void* arguments) { quench_run(*static_cast<const Args*>(arguments)); },
    [](const void* arguments) { quench_finish(*static_cast<const Args*>(arguments)); },
    [] { return reinterpret_cast<std::byte*>(tile); }};
)";

const EmulatedKernel* build_and_load(const std::string& source) {
  static std::counting_semaphore<> cores(std::thread::hardware_concurrency());
  const test::ScratchDirectory folder;
  const std::string text = folder.path() / "kernel.cpp";
  const std::string library = folder.path() / "kernel.so";
  std::ofstream(text) << kPrologue << source << kEpilogue;
  const std::string command =
      fmt::format("'{}' -std=c++17 -O0 -shared -fPIC -fvisibility=hidden -I'{}' '{}' -o '{}'",
                  QUENCH_CXX, QUENCH_SOURCE_DIR, text, library);
  cores.acquire();
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  cores.release();
  if (status != 0) throw std::runtime_error("the host cannot compile this kernel:\n" + source);

  void* const handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);  // kept until the exit
  const void* const kernel = handle == nullptr ? nullptr : dlsym(handle, "quench_emulated");
  if (kernel == nullptr) throw std::runtime_error(dlerror());
  return static_cast<const EmulatedKernel*>(kernel);
}

}  // namespace

std::shared_future<const EmulatedKernel*> compile_for_host(const std::string& source) {
  static std::map<std::string, std::shared_future<const EmulatedKernel*>> kernels;
  std::shared_future<const EmulatedKernel*>& kernel = kernels[source];
  if (!kernel.valid()) kernel = std::async(std::launch::async, build_and_load, source);
  return kernel;
}

}  // namespace quench::emulator

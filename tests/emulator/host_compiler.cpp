#include "tests/emulator/host_compiler.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cstdlib>
#include <map>
#include <semaphore>
#include <stdexcept>
#include <thread>

#include "io/file/files.hpp"
#include "tests/support/scratch_directory.hpp"

namespace quench::emulator {
namespace {

constexpr const char* kEpilogue = R"(
alignas(16) thread_local Complex<Real> tile[(emulator::kMaxSharedBytes + emulator::kGuardBytes) / sizeof(Real) / 2];
extern "C" __attribute__((visibility("default"))) const emulator::EmulatedKernel quench_emulated{
    &context,
    [](const void* arguments) { QUENCH_RUN(*static_cast<const Args*>(arguments)); },
    [](const void* arguments) { QUENCH_FINISH(*static_cast<const Args*>(arguments)); },
    [] { return reinterpret_cast<std::byte*>(tile); }};
)";

void compile(const std::string& source, const std::filesystem::path& library) {
  static std::counting_semaphore<> cores(std::thread::hardware_concurrency());
  const test::ScratchDirectory folder;
  const std::string text = folder.path() / "kernel.cpp";
  io::write_atomically(text, source + kEpilogue);
  io::TempFile draft(library);
  const std::string command = fmt::format(
      "'{}' {} -shared -nodefaultlibs -I'{}' -include '{}/prologue.hpp' '{}' -o '{}'", QUENCH_CXX,
      QUENCH_EMULATOR_FLAGS, QUENCH_SOURCE_DIR, QUENCH_EMULATOR_CACHE, text, draft.path().string());
  cores.acquire();
  const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor)
  cores.release();
  if (status != 0) throw std::runtime_error("the host cannot compile this kernel:\n" + source);
  draft.publish();
}

// Ranks and test programs share what they compile. The build empties the cache when a header
// changes.
const EmulatedKernel* build_and_load(const std::string& source) {
  const std::string library = fmt::format("{}/{:016x}.so", QUENCH_EMULATOR_CACHE,
                                          std::hash<std::string>{}(source + kEpilogue));
  const io::File lock(library + ".lock", io::File::Mode::kAppend);
  while (!lock.try_lock()) std::this_thread::sleep_for(std::chrono::milliseconds(50));
  if (!std::filesystem::exists(library)) compile(source, library);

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

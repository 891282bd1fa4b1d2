#include "tests/emulator/emulated_backend.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "kernels/cpu/backend.hpp"
#include "tests/emulator/host_compiler.hpp"

namespace quench::emulator {
namespace {

// One CPU back end serves all, because it has to outlive the buffers that the base classes hold.
Backend& host_backend() {
  static const std::unique_ptr<Backend> backend = cpu::make_backend(FftChoice::kAuto);
  return *backend;
}

class EmulatedModule final : public cuda::Module {
 public:
  EmulatedModule(const std::string& source, Order order)
      : kernel_(compile_for_host(source)), order_(order) {}

  void load() override { kernel_.get(); }
  void launch(Entry entry, const cuda::Geometry& geometry,
              std::span<const std::byte> arguments) override {
    run_grid(*kernel_.get(), entry, geometry, arguments.data(), order_);
  }

 private:
  std::shared_future<const EmulatedKernel*> kernel_;
  Order order_;
};

// Maps a whole file into memory. The buffer owns the descriptor.
Buffer map_file(int file) {
  if (file < 0) throw std::system_error(errno, std::generic_category(), "opening shared memory");
  const off_t bytes = lseek(file, 0, SEEK_END);
  void* const data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (data == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "sharing memory");
  return {static_cast<std::byte*>(data), [=](std::byte* pages) {
            munmap(pages, bytes);
            close(file);
          }};
}

}  // namespace

EmulatedBackend::EmulatedBackend(Order order, FftChoice fft, const cuda::DeviceLimits& limits)
    : GeneratedBackend(fft, limits), order_(order), host_(&host_backend()) {}

// The memory is filled with NaNs, so that reading what was never written shows. Reading beyond its
// end faults.
Buffer EmulatedBackend::allocate_uncounted(Index bytes) {
  constexpr Index kAlignment = 32;
  constexpr Index kGuard = Index{1} << 20;  // whole pages of any size
  const Index usable = ceil_div(bytes, kGuard) * kGuard;
  const std::shared_ptr<std::byte> pages = host_->allocate(usable + 2 * kGuard);
  std::byte* const end =
      pages.get() + usable + -reinterpret_cast<std::uintptr_t>(pages.get()) % kGuard;
  if (mprotect(end, kGuard, PROT_NONE) != 0) {
    throw std::system_error(errno, std::generic_category(), "guarding an array");
  }
  std::byte* const data = end - ceil_div(bytes, kAlignment) * kAlignment;
  std::fill_n(data, bytes, std::byte{0xFF});
  return {data, [held = pages](std::byte* /*data*/) mutable { held.reset(); }};
}

SharedBuffer EmulatedBackend::allocate_shared_uncounted(Index bytes) {
  const int file = memfd_create("emulated device memory", MFD_CLOEXEC);
  if (ftruncate(file, std::max(bytes, Index{1})) != 0) {
    throw std::system_error(errno, std::generic_category(), "sharing memory");
  }
  SharedBuffer shared{map_file(file), fmt::format("/proc/{}/fd/{}", getpid(), file)};
  std::fill_n(shared.memory.get(), bytes, std::byte{0xFF});
  return shared;
}

Buffer EmulatedBackend::open_shared(const std::string& handle) {
  Buffer memory = map_file(open(handle.c_str(), O_RDWR | O_CLOEXEC));
  if (on_open) on_open(memory);
  return memory;
}

std::unique_ptr<cuda::Module> EmulatedBackend::compile(const cuda::ModuleSource& source) {
  cuda::ModuleSource changed = source;
  if (on_source) on_source(changed);
  return std::make_unique<EmulatedModule>(changed.text, order_);
}

}  // namespace quench::emulator

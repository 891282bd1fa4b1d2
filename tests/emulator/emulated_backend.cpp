#include "tests/emulator/emulated_backend.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <system_error>

#include "kernels/cpu/backend.hpp"
#include "kernels/shared_pages.hpp"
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
  SharedBuffer shared = make_shared_pages(bytes);
  std::fill_n(shared.memory.get(), bytes, std::byte{0xFF});
  return shared;
}

Buffer EmulatedBackend::open_device_memory(const std::string& handle) {
  Buffer memory = open_shared_pages(handle);
  if (on_open) on_open(memory);
  return memory;
}

std::unique_ptr<cuda::Module> EmulatedBackend::compile(const cuda::ModuleSource& source) {
  cuda::ModuleSource changed = source;
  if (on_source) on_source(changed);
  return std::make_unique<EmulatedModule>(changed.text, order_);
}

}  // namespace quench::emulator

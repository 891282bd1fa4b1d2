#include "tests/emulator/emulated_backend.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <system_error>

#include "kernels/cpu/backend.hpp"
#include "tests/emulator/host_compiler.hpp"

namespace quench::emulator {
namespace {

// Shared, because it has to outlive the buffers that the base class holds.
Backend& host_backend() {
  static const std::unique_ptr<Backend> backend = cpu::make_backend(FftChoice::kAuto);
  return *backend;
}

class EmulatedModule final : public cuda::Module {
 public:
  EmulatedModule(const std::string& source, Order order)
      : kernel_(compile_for_host(source)), order_(order) {}

  void load() override { kernel_.get(); }
  void launch(Entry entry, const cuda::Geometry& geometry, const void* arguments) override {
    run_grid(*kernel_.get(), entry, geometry, arguments, order_);
  }

 private:
  std::shared_future<const EmulatedKernel*> kernel_;
  Order order_;
};

}  // namespace

EmulatedBackend::EmulatedBackend(Order order, FftChoice fft, const cuda::DeviceLimits& limits)
    : GeneratedBackend(fft, limits), order_(order), host_(&host_backend()) {}

// Filled with NaNs, so that reading what was never written shows. Reading beyond the end faults.
Buffer EmulatedBackend::allocate_uncounted(Index bytes) {
  constexpr Index kAlignment = 32;
  constexpr Index kGuard = Index{1} << 20;  // whole pages of any size
  const Index usable = ceil_div(bytes, kGuard) * kGuard;
  const std::shared_ptr<std::byte> pages = host_->allocate(usable + kGuard);
  if (mprotect(pages.get() + usable, kGuard, PROT_NONE) != 0) {
    throw std::system_error(errno, std::generic_category(), "guarding an array");
  }
  std::byte* const data = pages.get() + usable - ceil_div(bytes, kAlignment) * kAlignment;
  std::fill_n(data, bytes, std::byte{0xFF});
  return {data, [held = pages](std::byte* /*data*/) mutable { held.reset(); }};
}

std::unique_ptr<cuda::Module> EmulatedBackend::compile(const std::string& source,
                                                       Index /*shared_bytes*/) {
  std::string text = source;
  if (on_source) on_source(text);
  return std::make_unique<EmulatedModule>(text, order_);
}

}  // namespace quench::emulator

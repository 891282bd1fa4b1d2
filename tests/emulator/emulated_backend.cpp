#include "tests/emulator/emulated_backend.hpp"

#include <algorithm>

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

// Filled with NaNs, so that reading what was never written shows.
Buffer EmulatedBackend::allocate_uncounted(Index bytes) {
  Buffer buffer = host_->allocate(bytes);
  std::fill_n(buffer.get(), bytes, std::byte{0xFF});
  return buffer;
}

std::unique_ptr<cuda::Module> EmulatedBackend::compile(const std::string& source,
                                                       Index /*shared_bytes*/) {
  std::string text = source;
  if (on_source) on_source(text);
  return std::make_unique<EmulatedModule>(text, order_);
}

}  // namespace quench::emulator

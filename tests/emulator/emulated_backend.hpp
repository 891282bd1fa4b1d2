// The GPU back end without a GPU: the same generated text, run on the CPU.
#pragma once

#include <functional>

#include "kernels/cuda/generated_backend.hpp"
#include "tests/emulator/scheduler.hpp"

namespace quench::emulator {

constexpr cuda::DeviceLimits kH100{132, 227 << 10, 228 << 10, 2048, 50 << 20};

class EmulatedBackend final : public cuda::GeneratedBackend {
 public:
  explicit EmulatedBackend(Order order, FftChoice fft = FftChoice::kAuto,
                           const cuda::DeviceLimits& limits = kH100);

  // Sees the source of each kernel before it is compiled, and may change it.
  std::function<void(cuda::ModuleSource& source)> on_source;
  // Sees the memory of another rank's that has just been opened, and may replace it or throw.
  std::function<void(Buffer& memory)> on_open;
  // Sees where a copy has gone, and may change that.
  std::function<void(const View& to, StreamId stream)> on_copy;

  [[nodiscard]] std::string description() const override { return "emulated GPU"; }
  [[nodiscard]] Index available_bytes() const override { return host_->available_bytes(); }
  Buffer allocate_host(Index bytes) override { return allocate_uncounted(bytes); }
  void copy_box(const View& to, const View& from, const Index3& count, StreamId stream) override {
    host_->copy_box(to, from, count, stream);
    if (on_copy) on_copy(to, stream);
  }
  void wait() override {}

  using GeneratedBackend::prepare;
  std::unique_ptr<Fft> prepare(const FftSpec& spec) override { return host_->prepare(spec); }

 private:
  Buffer allocate_uncounted(Index bytes) override;
  SharedBuffer allocate_shared_uncounted(Index bytes) override;
  Buffer open_device_memory(const std::string& handle) override;
  std::unique_ptr<cuda::Module> compile(const cuda::ModuleSource& source) override;

  Order order_;
  Backend* host_;
};

}  // namespace quench::emulator

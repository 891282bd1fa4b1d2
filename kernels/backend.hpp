// One rank's device: its memory, its queue of work and its kernel compiler. The class adds what
// needs all three: the scratch memory, and the choice between a fused sweep and the FFT library.
#pragma once

#include <optional>

#include "kernels/device_memory.hpp"
#include "kernels/kernel_compiler.hpp"
#include "kernels/queue.hpp"

namespace quench {

enum class FftChoice : std::uint8_t {
  kAuto,     // fused sweeps where the length allows, the library elsewhere
  kLibrary,  // every transform by cuFFT or FFTW, with the steps between them as separate kernels
};

// Buffers and operations must not outlive the back end that made them.
// NOLINTNEXTLINE(misc-multiple-inheritance): the three parts share no base
class Backend : public DeviceMemory, public Queue, public KernelCompiler {
 public:
  explicit Backend(FftChoice fft) : fft_(fft) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;

  [[nodiscard]] virtual bool is_gpu() const = 0;
  [[nodiscard]] virtual std::string description() const = 0;

  using KernelCompiler::prepare;
  std::unique_ptr<Operation> prepare(const SweepSpec& spec) final;

  // Whether the sweep runs as one kernel. Its steps matter only by how many values they carry.
  [[nodiscard]] bool fuses(const SweepSpec& spec) const {
    return fft_ == FftChoice::kAuto && can_fuse(spec);
  }
  // The length of a prepared sweep that was not fused only because it carries so many values.
  [[nodiscard]] std::optional<Index> unfused_length() const { return unfused_length_; }

  // The memory that a sweep takes while it runs, apart from its arrays and the FFT library's
  // tables.
  [[nodiscard]] Index working_bytes(const SweepSpec& spec) const;

  // Memory that all operations share while they run. The address is valid until the next call for
  // the same use.
  enum class Scratch : std::uint8_t { kOperations, kFftLibrary };
  std::byte* scratch(Index bytes, Scratch use = Scratch::kOperations);
  void release_scratch() { scratch_ = {}; }

 private:
  [[nodiscard]] virtual bool can_fuse(const SweepSpec& spec) const = 0;
  [[nodiscard]] virtual Index fused_working_bytes(const SweepSpec& /*spec*/) const { return 0; }
  // The spec `repeats` only if it ends_as_it_begins().
  virtual std::unique_ptr<Operation> prepare_fused(const SweepSpec& spec) = 0;

  FftChoice fft_;
  std::optional<Index> unfused_length_;
  std::array<std::pair<Buffer, Index>, 2> scratch_;  // each use's buffer and its bytes
};

}  // namespace quench

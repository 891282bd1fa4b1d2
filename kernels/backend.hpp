// Memory and arithmetic on one rank's device.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "kernels/base/buffer.hpp"
#include "kernels/operations.hpp"

namespace quench {

enum class FftChoice : std::uint8_t {
  kAuto,     // fused sweeps where the length allows, the library elsewhere
  kLibrary,  // every transform by cuFFT or FFTW, with the steps between them as separate passes
};

// A place in a back end's queue of work.
class Event {
 public:
  virtual ~Event() = default;

  // Moves it behind all the work so far.
  virtual void record() {}
  [[nodiscard]] virtual bool query() const { return true; }
  virtual void wait() {}
};

// Memory that other processes on the node can open by its handle.
struct SharedBuffer {
  Buffer memory;
  std::string handle;
};

// Buffers and operations must not outlive the back end that made them.
class Backend {
 public:
  explicit Backend(FftChoice fft) : fft_(fft) {}
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual bool is_gpu() const = 0;
  [[nodiscard]] virtual std::string description() const = 0;

  // How much more could be allocated, by all the processes that share the device.
  [[nodiscard]] virtual Index available_bytes() const = 0;
  [[nodiscard]] Index peak_bytes() const { return peak_bytes_; }

  Buffer allocate(Index bytes);

  // Memory that the host, after synchronize(), and operations can both use.
  virtual Buffer allocate_host(Index bytes) = 0;

  // Both throw where the device cannot share. Drop what was opened before its owner drops it.
  SharedBuffer allocate_shared(Index bytes);
  virtual Buffer open_shared(const std::string& handle);

  // Either side may be host memory.
  virtual void copy(std::byte* to, const std::byte* from, Index bytes) = 0;

  // The plain one suits a back end whose work is done when its calls return.
  virtual std::unique_ptr<Event> make_event() { return std::make_unique<Event>(); }

  // Waits for all work, and for all kernels that are still being compiled.
  virtual void synchronize() = 0;

  virtual std::unique_ptr<Operation> prepare(const PointwiseSpec& spec) = 0;
  virtual std::unique_ptr<Fft> prepare(const FftSpec& spec) = 0;
  std::unique_ptr<Operation> prepare(const SweepSpec& spec);

  // For sweeps that it fuses, on a block of `count` points. Null where they run as fast apart.
  virtual std::unique_ptr<PlaneFusedSweeps> prepare_plane_fusion(std::span<const SweepSpec> legs,
                                                                 const Index3& count) = 0;

  // A map that copies the array in slot 1 to that in slot 0. Their points along x must be adjacent.
  virtual std::unique_ptr<Operation> prepare_copy(const ArrayType& to, const ArrayType& from);

  virtual std::unique_ptr<Operation> prepare(const StencilSpec& spec) = 0;
  // Whether the back end can keep this stencil's interims on the chip, and gains by it.
  [[nodiscard]] virtual bool can_tile(const StencilSpec& spec) = 0;

  // Whether sweeps over such lines are fused. Of the steps, only the values carried play a part.
  [[nodiscard]] bool fuses(const SweepSpec& spec) const {
    return fft_ == FftChoice::kAuto && can_fuse(spec);
  }
  // The length of a prepared sweep that was not fused only because it carries so many values.
  [[nodiscard]] std::optional<Index> unfused_length() const { return unfused_length_; }

  // What such a sweep takes while it runs, apart from its arrays and the FFT library's tables.
  [[nodiscard]] Index working_bytes(const SweepSpec& spec) const;

  // Room that operations share while they run; valid until the next call for the same use.
  enum class Scratch : std::uint8_t { kOfOperations, kOfFftLibrary };
  std::byte* scratch(Index bytes, Scratch use = Scratch::kOfOperations);
  void release_scratch() { scratch_ = {}; }

 private:
  Buffer counted(Buffer buffer, Index bytes);
  virtual Buffer allocate_uncounted(Index bytes) = 0;
  virtual SharedBuffer allocate_shared_uncounted(Index bytes);
  [[nodiscard]] virtual bool can_fuse(const SweepSpec& spec) const = 0;
  [[nodiscard]] virtual Index fused_working_bytes(const SweepSpec& /*spec*/) const { return 0; }
  virtual std::unique_ptr<Operation> prepare_fused(const SweepSpec& spec) = 0;

  FftChoice fft_;
  std::optional<Index> unfused_length_;
  Index held_bytes_ = 0;
  Index peak_bytes_ = 0;
  std::array<std::pair<Buffer, Index>, 2> scratch_;  // by use, with its bytes
};

}  // namespace quench

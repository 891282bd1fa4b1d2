// The part of the GPU back end that needs no GPU: it turns operations into CUDA text and launches.
// A subclass compiles and runs that text, on a card or, in the tests, on the CPU.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <unordered_map>

#include "kernels/backend.hpp"
#include "kernels/cuda/formula_printer.hpp"
#include "kernels/cuda/sweep_shape.hpp"

namespace quench::cuda {

struct Geometry {
  std::array<unsigned, 3> blocks{1, 1, 1};
  std::array<unsigned, 3> threads{1, 1, 1};
  unsigned shared_bytes = 0;
  int planes = 0;  // see LaunchHeader
};

class Module {
 public:
  enum class Entry : std::uint8_t { kRun, kFinish };

  virtual ~Module() = default;

  // Waits for the compiler.
  virtual void load() = 0;
  virtual void launch(Entry entry, const Geometry& geometry, const void* arguments) = 0;
};

class GeneratedBackend : public Backend {
 public:
  GeneratedBackend(FftChoice fft, const DeviceLimits& limits) : Backend(fft), limits_(limits) {}

  [[nodiscard]] bool is_gpu() const final { return true; }
  [[nodiscard]] const DeviceLimits& limits() const { return limits_; }

  void synchronize() final;

  using Backend::prepare;
  std::unique_ptr<Operation> prepare(const PointwiseSpec& spec) final;
  std::unique_ptr<Operation> prepare(const SweepSpec& spec, const SweepShape& shape);
  std::unique_ptr<Operation> prepare(const StencilSpec& spec) final;
  [[nodiscard]] bool can_tile(const StencilSpec& spec) const final;

  // The device's copy of a table, shared for as long as any operation holds it.
  std::shared_ptr<std::byte> upload(const std::shared_ptr<const formula::LookupTable>& table);

  // Compiles each text once.
  Module& module_for(const std::string& source, Index shared_bytes);

  // Waits for the work that has been launched.
  virtual void wait() = 0;

 private:
  // May return while the compiler is still at work.
  virtual std::unique_ptr<Module> compile(const std::string& source, Index shared_bytes) = 0;

  [[nodiscard]] bool can_fuse(const SweepSpec& spec) const final;
  std::unique_ptr<Operation> prepare_fused(const SweepSpec& spec) final;
  std::unique_ptr<Operation> prepare_map(const PointwiseSpec& spec, Contraction contraction,
                                         Index most_threads_along_x);

  DeviceLimits limits_;
  std::unordered_map<std::string, std::unique_ptr<Module>> modules_;  // by their source
  std::vector<Module*> compiling_;
  std::unordered_map<const formula::LookupTable*, std::weak_ptr<std::byte>> uploads_;
};

}  // namespace quench::cuda

// Generated kernels as operations: each packs its argument and launches.
#pragma once

#include <functional>

#include "kernels/cuda/codegen/kernel_source.hpp"
#include "kernels/cuda/generated_backend.hpp"

namespace quench::cuda {

class Kernel : public Operation {
 public:
  // Also fills in what only this kind of kernel needs of the header.
  using Layout = std::function<Geometry(const Launch&, device::LaunchHeader&)>;

  Kernel(GeneratedBackend& backend, KernelSource source, Layout layout,
         std::size_t total_count = 0);

  void report_runs_to(bool& has_run) { has_run_ = &has_run; }
  void run(const Launch& launch) override;
  std::vector<double> results() override;
  View result_on_device(std::size_t reduction) override;

 private:
  double* partials(Index blocks);

  GeneratedBackend& backend_;
  Module& module_;
  FormulaPrinter printer_;
  Layout layout_;
  Index total_count_;
  std::vector<std::shared_ptr<std::byte>> tables_;
  Buffer totals_;
  Buffer device_results_;
  Buffer partials_;
  Index partial_blocks_ = 0;
  bool* has_run_ = nullptr;
};

class MarchingKernel final : public Kernel {
 public:
  using Kernel::Kernel;
  [[nodiscard]] bool can_wrap() const override { return true; }
};

class RelayKernel final : public PlaneFusedSweeps {
 public:
  // Null if the plan has no legs, or one launch cannot hold them.
  static std::unique_ptr<RelayKernel> make(GeneratedBackend& backend,
                                           std::span<const SweepSpec> specs, const RelayPlan& plan,
                                           Index planes);

  RelayKernel(GeneratedBackend& backend, std::span<const SweepSpec> specs, const RelayPlan& plan,
              Index planes, RelaySource source);

  void run(std::span<const Launch> launches) override;

 private:
  struct Leg {
    FormulaPrinter printer;
    Buffer twiddles;
    std::vector<std::shared_ptr<std::byte>> tables;
    std::size_t first_word;  // of its Arguments
  };

  Module& module_;
  Buffer finished_;
  Buffer tickets_;
  device::RelayHeader header_{};
  Geometry geometry_;
  unsigned signals_in_plane_ = 0;
  std::vector<Leg> legs_;
  std::vector<std::uint64_t> packed_;
};

}  // namespace quench::cuda

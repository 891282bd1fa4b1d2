// Generated kernels as operations: each packs its argument and launches its module.
#pragma once

#include <functional>

#include "kernels/cuda/codegen/kernel_source.hpp"
#include "kernels/cuda/generated_backend.hpp"

namespace quench::cuda {

class Kernel : public Operation {
 public:
  // Gives the geometry of a launch, and fills in the parts of the header that only this kind of
  // kernel needs.
  using Layout = std::function<Geometry(const Launch&, device::LaunchHeader&)>;

  Kernel(GeneratedBackend& backend, KernelSource source, Layout layout,
         std::size_t reduction_count = 0);

  void report_runs_to(bool& has_run) { has_run_ = &has_run; }
  void run(const Launch& launch) override;
  std::vector<double> results() override;
  View result_on_device(std::size_t which) override;

 private:
  GeneratedBackend& backend_;
  Module& module_;
  FormulaPrinter printer_;
  Layout layout_;
  Index reduction_count_;  // of each member
  std::vector<std::shared_ptr<std::byte>> tables_;
  Buffer host_results_;
  Buffer device_results_;
  Buffer partials_;
  Index partial_blocks_ = 0;
  bool* has_run_ = nullptr;
};

class MarchingStencilKernel final : public Kernel {
 public:
  using Kernel::Kernel;
  [[nodiscard]] bool can_wrap() const override { return true; }
};

class PlaneFusionKernel final : public PlaneFusedSweeps {
 public:
  // Returns null if the plan has no sweeps, or if one launch cannot hold them.
  static std::unique_ptr<PlaneFusionKernel> make(GeneratedBackend& backend,
                                                 std::span<const SweepSpec> specs,
                                                 const PlaneFusionPlan& plan, Index planes);

  PlaneFusionKernel(GeneratedBackend& backend, std::span<const SweepSpec> specs,
                    const PlaneFusionPlan& plan, Index planes, PlaneFusionSource source);

  void run(std::span<const Launch> launches) override;

 private:
  struct Sweep {
    FormulaPrinter printer;
    Buffer twiddles;
    std::vector<std::shared_ptr<std::byte>> tables;
    std::size_t first_word;  // where the sweep's Arguments begin in packed_
  };

  Module& module_;
  Buffer finished_;
  Buffer tickets_;
  device::PlaneFusionHeader header_{};
  Geometry geometry_;
  unsigned signals_in_plane_ = 0;
  std::vector<Sweep> sweeps_;
  std::vector<std::uint64_t> packed_;
};

}  // namespace quench::cuda

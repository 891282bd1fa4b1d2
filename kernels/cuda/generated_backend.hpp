// The part of the GPU back end that needs no GPU: it turns operations into CUDA text and launches.
// A subclass compiles and runs that text, on a card or, in the tests, on the CPU.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "kernels/backend.hpp"
#include "kernels/cuda/codegen/formula_printer.hpp"
#include "kernels/cuda/plan/sweep_plan.hpp"
#include "kernels/cuda/plan/tuning.hpp"
#include "kernels/cuda/runtime/module.hpp"

namespace quench::cuda {

class GeneratedBackend : public Backend {
 public:
  GeneratedBackend(FftChoice fft, const DeviceLimits& limits) : Backend(fft), limits_(limits) {}

  [[nodiscard]] bool is_gpu() const final { return true; }
  [[nodiscard]] Tuning& tuning() { return tuning_; }

  void synchronize() final;

  using Backend::prepare;
  std::unique_ptr<Operation> prepare(const PointwiseSpec& spec) final;
  std::unique_ptr<Operation> prepare(const StencilSpec& spec) final;
  [[nodiscard]] bool gains_by_fusing(const StencilSpec& spec) final;
  std::unique_ptr<PlaneFusedSweeps> prepare_plane_fusion(std::span<const SweepSpec> sweeps,
                                                         const Index3& count) final;

  Buffer upload(std::span<const std::byte> bytes);
  // The device's copies of a kernel's tables, each shared for as long as any operation holds it.
  std::vector<std::shared_ptr<std::byte>> tables_of(const FormulaPrinter& printer);

  // Compiles a source the first time that it is asked for.
  Module& module_for(const ModuleSource& source);

  // Waits for the work that has been launched.
  virtual void wait() = 0;

 private:
  // May return while the compiler is still at work.
  virtual std::unique_ptr<Module> compile(const ModuleSource& source) = 0;

  [[nodiscard]] bool can_fuse(const SweepSpec& spec) const final;
  std::unique_ptr<Operation> prepare_fused(const SweepSpec& spec) final;
  std::unique_ptr<Operation> prepare_map(const PointwiseSpec& spec, Contraction contraction,
                                         Index most_threads_along_x);
  SweepPlan default_plan(const SweepSpec& spec);
  // Returns build(plan) for the plan that the tuning picks. Plans of the same name are one option.
  // Topics and names are stored in tuning.json, so their words must not change.
  template <class Plan, class Build>
  auto build_chosen(const std::string& topic, const std::vector<Plan>& plans, const Build& build);

  DeviceLimits limits_;
  Tuning tuning_;
  std::map<ModuleSource, std::unique_ptr<Module>> modules_;
  std::vector<Module*> compiling_;
  std::unordered_map<const formula::LookupTable*, std::weak_ptr<std::byte>> uploads_;
};

}  // namespace quench::cuda

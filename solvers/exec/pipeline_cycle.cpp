#include "solvers/exec/pipeline_cycle.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace quench {

PipelineCycle::PipelineCycle(Domain& domain, std::vector<SpectralPipeline> pipelines)
    : domain_(domain), pipelines_(std::move(pipelines)) {
  std::vector<GridKernel*> kernels;
  for (SpectralPipeline& pipeline : pipelines_) {
    for (std::size_t i = 0; i < pipeline.sweeps(); ++i) kernels.push_back(&pipeline.sweep(i));
  }
  const auto stands_alone = [](const GridKernel* kernel) { return !kernel->fusable_sweep(); };
  const auto start = std::ranges::find_if(kernels, stands_alone);
  if (start == kernels.end() || domain.grid().points[2] == 1) return;
  std::ranges::rotate(kernels, start);

  std::vector<GridKernel*> sweeps;
  for (GridKernel* kernel : kernels) {
    if (stands_alone(kernel) || sweeps.size() == PlaneFusedSweeps::kMostSweeps)
      add_group(std::exchange(sweeps, {}));
    if (!stands_alone(kernel)) sweeps.push_back(kernel);
  }
  add_group(std::move(sweeps));
}

void PipelineCycle::add_group(std::vector<GridKernel*> sweeps) {
  if (sweeps.size() < 2) return;
  Signature signature(domain_);
  std::vector<SweepSpec> specs;
  specs.reserve(sweeps.size());
  for (const GridKernel* sweep : sweeps)
    specs.push_back(signature.lower(sweep->fusable_sweep().value()));
  for (SweepSpec& spec : specs) spec.arrays = signature.types();
  std::unique_ptr<PlaneFusedSweeps> fused =
      domain_.backend().prepare_plane_fusion(specs, domain_.block().count);
  if (!fused) return;
  groups_.emplace(sweeps.front(), FusedGroup{sweeps, signature, std::move(fused),
                                             workload_of(specs, domain_.grid().long_axes())});
}

const SpectralPipeline& PipelineCycle::run(Index position, const Bindings& bindings) {
  SpectralPipeline& current = pipelines_[position % pipelines_.size()];
  for (std::size_t i = 0; i < current.sweeps(); ++i) {
    if (!defer(current.sweep(i), bindings)) current.run_sweep(i, bindings, &pipeline(position + 1));
  }
  return current;
}

bool PipelineCycle::defer(GridKernel& sweep, const Bindings& bindings) {
  const auto found = groups_.find(deferred_.empty() ? &sweep : deferred_.front().sweep);
  if (found == groups_.end()) return false;
  const FusedGroup& group = found->second;
  if (group.sweeps[deferred_.size()] != &sweep) throw std::logic_error("a cycle runs out of order");
  deferred_.push_back({&sweep, bindings});
  if (deferred_.size() < group.sweeps.size()) return true;
  std::vector<Launch> launches;
  for (auto& [kernel, bound, values] : deferred_) {
    group.signature.resolve(bound, domain_.block(), Layout::kPrimary, values);
    launches.push_back({domain_.block(), values.arrays, values.scalars});
  }
  group.fused->run(launches);
  if (auto& done = domain_.work_done()) done->add(group.workload, domain_.block().points());
  deferred_.clear();
  return true;
}

void PipelineCycle::flush() {
  for (const Deferred& deferred : deferred_) deferred.sweep->run(deferred.bindings);
  deferred_.clear();
}

}  // namespace quench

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
  const auto stands_alone = [&](const GridKernel* kernel) {
    return domain.split().padding() ? kernel->reads_halos() || kernel->reduces()
                                    : !kernel->fusable_sweep();
  };
  const auto start = std::ranges::find_if(kernels, stands_alone);
  if (start == kernels.end()) return;
  std::ranges::rotate(kernels, start + 1);

  std::vector<GridKernel*> sweeps;
  for (GridKernel* kernel : kernels) {
    if (stands_alone(kernel) || sweeps.size() == PlaneFusedSweeps::kMostSweeps)
      add_group(std::exchange(sweeps, {}), kernel->reads_halos());
    if (!stands_alone(kernel)) sweeps.push_back(kernel);
  }
}

void PipelineCycle::add_group(std::vector<GridKernel*> sweeps, bool precedes_halos) {
  if (sweeps.empty()) return;
  Group group{std::move(sweeps), precedes_halos, Signature(domain_)};
  for (const Block& part :
       precedes_halos ? domain_.slab_halos().edges() : std::vector{domain_.block()})
    group.fused[part.count] = nullptr;
  if (precedes_halos && domain_.slab_halos().interior().points() > 0)
    group.fused[domain_.slab_halos().interior().count] = nullptr;
  fuse(group);
  if (precedes_halos || group.fused.begin()->second)
    groups_.emplace(group.sweeps.front(), std::move(group));
}

void PipelineCycle::fuse(Group& group) {
  if (group.sweeps.size() < 2 || domain_.grid().points[2] == 1) return;
  std::vector<SweepSpec> specs;
  for (const GridKernel* sweep : group.sweeps) {
    if (!sweep->fusable_sweep()) return;
    specs.push_back(group.signature.lower(*sweep->fusable_sweep()));
  }
  for (SweepSpec& spec : specs) spec.arrays = group.signature.types();
  bool is_any_fused = false;
  for (auto& [count, fused] : group.fused) {
    fused = domain_.backend().prepare_plane_fusion(specs, count);
    is_any_fused |= fused != nullptr;
  }
  if (is_any_fused) group.workload = workload_of(specs, domain_.grid().long_axes());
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
  const Group& group = found->second;
  if (group.sweeps[deferred_.size()] != &sweep) throw std::logic_error("a cycle runs out of order");
  deferred_.push_back({&sweep, bindings});
  if (deferred_.size() < group.sweeps.size()) return true;
  run_deferred(group);
  deferred_.clear();
  return true;
}

void PipelineCycle::run_deferred(const Group& group) {
  FieldSet fields;
  for (const Deferred& deferred : deferred_) {
    if (!domain_.split().padding()) break;
    for (Field* field : deferred.sweep->fields_read(deferred.bindings)) {
      domain_.ensure_layout(*field, Layout::kPrimary);
      if (std::ranges::count(fields, field) == 0) fields.push_back(field);
    }
  }
  if (!group.precedes_halos) {
    run_deferred_on(domain_.block(), group);
    return;
  }
  SlabHalos& halos = domain_.slab_halos();
  for (const Block& edge : halos.edges()) run_deferred_on(edge, group);
  halos.start(std::move(fields));
  if (halos.interior().points() > 0) run_deferred_on(halos.interior(), group);
  halos.finish();
}

void PipelineCycle::run_deferred_on(const Block& part, const Group& group) {
  PlaneFusedSweeps* const fused = group.fused.at(part.count).get();
  if (fused == nullptr) {
    for (const Deferred& deferred : deferred_) deferred.sweep->run_counted(part, deferred.bindings);
    return;
  }
  std::vector<Launch> launches;
  for (auto& [kernel, bound, values] : deferred_) {
    group.signature.resolve(bound, part, Layout::kPrimary, values);
    launches.push_back({part, values.arrays, values.scalars});
  }
  fused->run(launches);
  if (auto& done = domain_.work_done()) done->add(group.workload, part.points());
}

void PipelineCycle::flush() {
  for (const Deferred& deferred : deferred_) deferred.sweep->run(deferred.bindings);
  deferred_.clear();
}

}  // namespace quench

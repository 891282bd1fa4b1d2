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

  std::vector<GridKernel*> legs;
  for (GridKernel* kernel : kernels) {
    if (stands_alone(kernel) || legs.size() == PlaneFusedSweeps::kMostSweeps)
      add_group(std::exchange(legs, {}));
    if (!stands_alone(kernel)) legs.push_back(kernel);
  }
  add_group(std::move(legs));
}

void PipelineCycle::add_group(std::vector<GridKernel*> legs) {
  if (legs.size() < 2) return;
  std::vector<SweepSpec> specs;
  specs.reserve(legs.size());
  for (const GridKernel* leg : legs) specs.push_back(leg->fusable_sweep().value());
  std::unique_ptr<PlaneFusedSweeps> relay =
      domain_.backend().prepare_plane_fusion(specs, domain_.block(Layout::kPrimary).count);
  if (!relay) return;
  FusedGroup& group = groups_[legs.front()];
  group = {std::move(legs), std::move(relay), workload_of(specs, domain_.grid().long_axes())};
}

const SpectralPipeline& PipelineCycle::run(Index turn, std::span<Field* const> fields,
                                           std::span<const double> scalars) {
  SpectralPipeline& current = pipelines_[turn % pipelines_.size()];
  for (std::size_t i = 0; i < current.sweeps(); ++i) {
    if (!defer(current.sweep(i), fields, scalars))
      current.run_sweep(i, fields, scalars, &pipeline(turn + 1));
  }
  return current;
}

bool PipelineCycle::defer(GridKernel& kernel, std::span<Field* const> fields,
                          std::span<const double> scalars) {
  const auto found = groups_.find(waiting_.empty() ? &kernel : waiting_.front().kernel);
  if (found == groups_.end()) return false;
  const FusedGroup& group = found->second;
  if (group.legs[waiting_.size()] != &kernel) throw std::logic_error("a circuit runs out of turn");
  waiting_.push_back({&kernel, {scalars.begin(), scalars.end()}});
  launches_.push_back(kernel.begin_run(fields, waiting_.back().scalars));
  if (waiting_.size() == group.legs.size()) {
    group.relay->run(launches_);
    domain_.work_done().add(group.workload, launches_.front().block.points());
    waiting_.clear();
    launches_.clear();
  }
  return true;
}

void PipelineCycle::flush() {
  for (std::size_t i = 0; i < waiting_.size(); ++i) waiting_[i].kernel->finish_run(launches_[i]);
  waiting_.clear();
  launches_.clear();
}

}  // namespace quench

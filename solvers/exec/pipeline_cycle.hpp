// Chains that run in turn, over and over, on the same fields. Sweeps along x and y that follow each
// other, also from one chain to the next, run as a relay where the back end gains by that.
#pragma once

#include <map>

#include "solvers/exec/spectral_pipeline.hpp"

namespace quench {

class PipelineCycle {
 public:
  PipelineCycle(Domain& domain, std::vector<SpectralPipeline> pipelines);

  // Collective. The last sweeps may wait for those of the next turn, so nothing else may use the
  // fields until flush().
  const SpectralPipeline& run(Index turn, std::span<Field* const> fields,
                              std::span<const double> scalars);
  void flush();

  [[nodiscard]] const SpectralPipeline& pipeline(Index turn) const {
    return pipelines_[turn % pipelines_.size()];
  }

 private:
  struct FusedGroup {
    std::vector<GridKernel*> legs;
    std::unique_ptr<PlaneFusedSweeps> relay;
    Workload workload;
  };
  struct Waiting {
    GridKernel* kernel;
    std::vector<double> scalars;
  };

  void add_group(std::vector<GridKernel*> legs);
  // Says whether the sweep has joined a team, which runs once it is complete.
  bool defer(GridKernel& kernel, std::span<Field* const> fields, std::span<const double> scalars);

  Domain& domain_;
  std::vector<SpectralPipeline> pipelines_;
  std::map<const GridKernel*, FusedGroup> groups_;  // by their first legs
  std::vector<Waiting> waiting_;
  std::vector<Launch> launches_;  // theirs
};

}  // namespace quench

// Pipelines that run one after another, over and over, on the same fields. Sweeps along x and y
// that follow each other, also from one pipeline to the next, are fused by planes where the back
// end gains by that.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "solvers/exec/spectral_pipeline.hpp"

namespace quench {

class PipelineCycle {
 public:
  PipelineCycle(Domain& domain, std::vector<SpectralPipeline> pipelines);

  // Collective. Runs the pipeline at that position in the cycle. Its last sweeps may be deferred
  // until those of the next, so nothing else may use the fields until flush().
  const SpectralPipeline& run(Index position, const Bindings& bindings);
  void flush();

  [[nodiscard]] const SpectralPipeline& pipeline(Index position) const {
    return pipelines_[position % pipelines_.size()];
  }

 private:
  struct FusedGroup {
    std::vector<GridKernel*> sweeps;
    Signature signature;  // shared by the sweeps
    std::unique_ptr<PlaneFusedSweeps> fused;
    Workload workload;
  };
  struct Deferred {
    GridKernel* sweep;
    Bindings bindings;
    Signature::Values values{};
  };

  void add_group(std::vector<GridKernel*> sweeps);
  // Says whether the sweep has joined a group, which runs once it is complete.
  bool defer(GridKernel& sweep, const Bindings& bindings);

  Domain& domain_;
  std::vector<SpectralPipeline> pipelines_;
  std::map<const GridKernel*, FusedGroup> groups_;  // by their first sweeps
  std::vector<Deferred> deferred_;
};

}  // namespace quench

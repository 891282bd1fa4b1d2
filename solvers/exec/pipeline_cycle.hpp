// Pipelines that run one after another, over and over, on the same fields. Sweeps that follow each
// other, also from one pipeline to the next, run as a group where that gains something:
//
// - Sweeps along x and y are fused by planes, if the back end finds that faster.
// - On padded slabs, the sweeps before one that needs halos do the slab's edges first. Those then
//   travel while the interior is swept.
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

  // A cycle of one pipeline, which repeats(), can run so many times in one launch.
  [[nodiscard]] bool repeats() const {
    return pipelines_.size() == 1 && pipelines_.front().repeats();
  }
  void repeat(const Bindings& bindings, Index count) { pipelines_.front().repeat(bindings, count); }

 private:
  struct Group {
    std::vector<GridKernel*> sweeps;
    bool precedes_halos;
    Signature signature;  // shared by the fused sweeps
    // The fused sweeps, by the size of the part that they run on. An entry is null where the sweeps
    // run apart.
    std::map<Index3, std::unique_ptr<PlaneFusedSweeps>> fused{};
    Workload workload{};
  };
  struct Deferred {
    GridKernel* sweep;
    Bindings bindings;
    Signature::Values values{};
  };

  void add_group(std::vector<GridKernel*> sweeps, bool precedes_halos);
  void fuse(Group& group);
  // Says whether the sweep has joined a group, which runs once it is complete.
  bool defer(GridKernel& sweep, const Bindings& bindings);
  void run_deferred(const Group& group);
  void run_deferred_on(const Block& part, const Group& group);

  Domain& domain_;
  std::vector<SpectralPipeline> pipelines_;
  std::map<const GridKernel*, Group> groups_;  // by their first sweeps
  std::vector<Deferred> deferred_;
};

}  // namespace quench

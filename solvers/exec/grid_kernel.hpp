// A back end's operation over the whole grid. It transposes its fields as it needs, so solvers are
// written as if there were one rank. Its formulas may use coordinates.
#pragma once

#include <bitset>
#include <initializer_list>
#include <memory>

#include "solvers/exec/coefficient_cache.hpp"

namespace quench {

class GridKernel {
 public:
  // `tables` must be filled before the first run, and outlive the pass.
  GridKernel(Domain& domain, PointwiseSpec spec, const CoefficientCache* cache = nullptr);
  GridKernel(Domain& domain, SweepSpec spec, const CoefficientCache* cache = nullptr);

  // Collective. Field i goes in slot i; one that the pass does not use may be null.
  GridKernel& run(std::span<Field* const> fields, std::span<const double> scalars = {});
  GridKernel& run(std::initializer_list<Field*> fields, std::span<const double> scalars = {}) {
    return run(std::span(fields.begin(), fields.size()), scalars);
  }

  // run() in two halves, for a PipelineCycle. The launch is valid until the pass is next used.
  [[nodiscard]] Launch begin_run(std::span<Field* const> fields, std::span<const double> scalars);
  void finish_run(const Launch& launch);
  // Its description, if it could be the leg of a relay.
  [[nodiscard]] const std::optional<SweepSpec>& fusable_sweep() const { return fusable_sweep_; }

  // Collective, for a sweep of the field in slot 0 that `next` follows. If that needs the other
  // layout, the sweep goes in chunks, each of which leaves as soon as it is done. A sweep along the
  // axis that both layouts hold whole may store to slot 1 instead of in place: it then writes
  // straight into the other layout, and the transpose needs no pass of its own.
  void run_before(const GridKernel& next, Field& field, std::span<const double> scalars);

  // Has run() leave out the indices from `count` on. The axis must be whole on each rank.
  void narrow(int axis, Index count) {
    most_points_[axis] = count;
    fusable_sweep_.reset();
  }

  // Collective: the last run's reductions over all ranks.
  [[nodiscard]] std::vector<double> results() const;

 private:
  void run_on_part(const Field& field, const Block& part, const View& to,
                   std::span<const double> scalars);
  void note_reads(std::span<const formula::Expr> roots);
  [[nodiscard]] Layout choose_layout(std::span<Field* const> fields) const;

  Domain* domain_;
  const CoefficientCache* cache_;
  std::optional<Layout> required_layout_;
  std::bitset<kFieldSlots> reads_;
  std::bitset<kFieldSlots> writes_;
  Index3 most_points_{kMaxPointsOnAxis, kMaxPointsOnAxis, kMaxPointsOnAxis};
  std::vector<ReduceOp> folds_;
  Workload workload_;
  std::optional<SweepSpec> fusable_sweep_;
  std::unique_ptr<Operation> operation_;
  std::vector<View> views_;
};

// Sums of `terms`, as reductions.
std::vector<Reduction> sums(std::initializer_list<formula::Expr> terms);

}  // namespace quench

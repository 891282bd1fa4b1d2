// A stencil over the whole grid, on Cartesian blocks. It fetches the halos that have gone stale,
// while it works on the points that do not need them.
#pragma once

#include "solvers/exec/grid_kernel.hpp"
#include "solvers/fields/boundary_fill.hpp"
#include "solvers/fields/halo_exchange.hpp"

namespace quench {

class StencilKernel {
 public:
  // `halos` and `tables` must outlive the pass. With `borders` it fills the halos beyond walls too;
  // the slots then come in sets, with one for each of their fields.
  StencilKernel(Domain& domain, StencilSpec spec, HaloExchange& halos,
                const CoefficientCache& cache, const BoundaryConditions* conditions = nullptr);

  // Collective. Field i goes in slot i; one that the pass does not use may be null.
  StencilKernel& run(std::span<Field* const> fields, std::span<const double> scalars);

  // Collective: the last run's reductions over all ranks.
  [[nodiscard]] std::vector<double> results() const;

 private:
  void find_shell();
  void run_on(const Block& part, std::span<const double> scalars);

  Domain* domain_;
  HaloExchange* halos_;
  const CoefficientCache* cache_;
  int reach_;
  std::optional<BoundaryFill> boundary_fill_;
  AxisSet wraps_ = 0;
  std::bitset<kFieldSlots> needs_halo_;
  std::bitset<kFieldSlots> writes_;
  std::vector<ReduceOp> folds_;
  Workload workload_;
  std::unique_ptr<Operation> operation_;
  Block inner_;               // in local points: those that need nothing from other ranks
  std::vector<Block> shell_;  // the rest; empty if the work is not worth splitting
  std::vector<View> views_;
  std::vector<View> part_views_;
};

}  // namespace quench

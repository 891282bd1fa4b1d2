// Regions whose temperature no boundary or sink holds. The balance fixes them only up to a
// constant, which their heat settles; and if heat keeps entering one, it has no steady state.
#pragma once

#include "solvers/heat/stage_context.hpp"
#include "solvers/linear/connected_components.hpp"
#include "solvers/linear/multigrid_level.hpp"

namespace quench::heat {

// Everything is collective, and spoils the work field.
class FloatingRegions {
 public:
  struct Survey {
    double count = 0;          // on all ranks; one that spans several counts on each
    bool gains_heat = false;   // or loses it: some region is out of balance
    double largest_shift = 0;  // that giving them back their heat took
  };

  // `start` is the state whose heat they keep.
  FloatingRegions(StageContext& context, MultigridLevel& matrix, Field& work, Field& start);

  // Finds them in the assembled matrix, and shifts each to its heat. One that is out of balance is
  // shifted the way that it is going instead, to see whether something then holds it. `nudge` says
  // how far, given the net supply of all such regions.
  Survey settle(bool links_may_differ, const std::function<double(double)>& shift, bool keep_heat);

  // Anchors one cell of each, so that the matrix has an inverse.
  void pin();

 private:
  StencilKernel storing(const ArrayArg& target, const formula::Expr& value);
  // Gives the work field, after running the kernel.
  Field& run(StencilKernel& kernel);

  StageContext& context_;
  MultigridLevel& matrix_;
  Field& work_;
  Field& start_;
  StencilKernel links_;
  StencilKernel supply_;
  StencilKernel gross_supply_;
  StencilKernel lost_heat_;
  StencilKernel capacity_;
  StencilKernel move_;
  Kernel pin_;
  std::optional<ConnectedComponents> regions_;
  std::vector<double> floating_;  // 1 or 0 for each region
};

}  // namespace quench::heat

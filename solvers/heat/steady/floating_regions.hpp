// Floating regions in a steady solve: connected parts of the solid that have no Dirichlet or Robin
// face and no sink. As in any pure Neumann problem, the balance fixes their temperature only up to
// a constant, which is chosen so that they keep their heat. One with a net inflow has no steady
// state.
#pragma once

#include "solvers/heat/steady/step_limiter.hpp"
#include "solvers/linear/connected_components.hpp"
#include "solvers/linear/multigrid_level.hpp"

namespace quench::heat {

// Every method is collective, and overwrites the work field.
class FloatingRegions {
 public:
  struct Survey {
    double count = 0;  // over all ranks; a region counts once on each rank if it spans several
    bool gains_heat = false;  // whether some region has a net inflow or outflow
    // The 2-norm of the shifts that restored their heat, if another pass could refine them.
    double inexact_shifts = 0;
  };

  // `start` is the state whose heat the regions keep.
  FloatingRegions(StageContext& context, MultigridLevel& matrix, StepLimiter& limiter, Field& work,
                  Field& start);

  // Finds the floating regions of the assembled matrix. With `keep_heat`, shifts the u of each so
  // that it has its initial heat. A region that is out of balance is instead shifted the way that
  // it is heading, in case a boundary or a sink acts at that temperature; `shift` says how far,
  // given the net supply of all such regions.
  Survey settle(bool links_may_differ, const std::function<double(double)>& shift, bool keep_heat);

  // Gives one cell of each floating region a sink slope, so that the matrix has an inverse.
  void pin();

  // The 2-norm of T's departure from its mean over each region, whether that floats or not.
  double unevenness(bool links_may_differ);

 private:
  void find_regions(bool links_may_differ);
  StencilKernel storing(const ArrayArg& target, const Expr& value);
  // Runs the kernel, and gives the work field.
  Field& run(StencilKernel& kernel);

  StageContext& context_;
  MultigridLevel& matrix_;
  StepLimiter& limiter_;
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
  std::vector<double> floating_;  // by region: 1 if it floats, and otherwise 0
};

}  // namespace quench::heat

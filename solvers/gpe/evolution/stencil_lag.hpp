// Estimates the error that a stencil's lag leaves in a condensate's density.
//
// A central difference of order p gives a wave c (k h)^p too little kinetic energy, and so
// (p/2 + 1) c (k h)^p too little speed. That share of each moment is lost, and the density is off
// by the lost time times its rate of change. So a state that rests has no such error, however long.
#pragma once

#include "solvers/exec/stencil_kernel.hpp"
#include "solvers/gpe/core/model.hpp"
#include "solvers/stage/formula_range.hpp"
#include "solvers/stage/restart_state.hpp"

namespace quench::gpe {

class StencilLag {
 public:
  // Damping forgets a lag, and a rough state has no phases to keep.
  static bool applies(const Stage& stage, const Model& model);
  // The sums that the estimate needs, of psi and of H psi.
  static Reductions sums(const Stage& stage, const Model& model, const Values& psi,
                         const Values& h_psi);

  StencilLag(const Stage& stage, const Model& model, StencilKernel sums);

  // Collective. Adds a finding for each member.
  void inspect(const Bindings& state, double elapsed, std::span<Numbers> memories,
               std::span<std::vector<Finding>> findings);

 private:
  int order_;
  TimeIndependence time_independence_;
  StencilKernel sums_;
};

}  // namespace quench::gpe

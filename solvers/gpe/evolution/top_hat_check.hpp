// Measures what it costs that the points place each jump of a potential on a face of the cells. To
// first order, the energy is off by the force on the jump times the distance to its true place.
// Beside the cloud's own energy, that is about the relative error of the density that it reflects.
#pragma once

#include "solvers/exec/grid_kernel.hpp"
#include "solvers/gpe/core/model.hpp"

namespace quench::gpe {

class TopHatCheck {
 public:
  TopHatCheck(Domain& domain, const Stage& stage, const Model& model);

  // Whether a potential has a jump that stands still, and the check `sampling` is on.
  [[nodiscard]] bool applies() const { return kernel_.has_value(); }
  // Collective. `state` binds psi and all that the potentials read. `energies` has each member's
  // kinetic and interaction energy.
  ByMember<Finding> inspect(const Bindings& state, std::span<const double> energies);

 private:
  const Grid& grid_;
  std::optional<GridKernel> kernel_;
};

}  // namespace quench::gpe

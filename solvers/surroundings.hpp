// On a fine grid a vortex's face lies deep in its core. So the density that counts is the one that
// is found on both sides of a point, some way off along any one axis.
#pragma once

#include "solvers/domain/chain.hpp"
#include "solvers/domain/stencil_pass.hpp"

namespace quench {

class Surroundings {
 public:
  explicit Surroundings(Domain& domain);

  // Collective. Leaves that in the real part of `result`, and the point's own density in the other.
  // The reaches are whole cells. On blocks it takes two more fields from the domain.
  void find(Field& psi, const std::array<double, kAxes>& reaches, Field& result);

 private:
  void prepare_transforms();
  void prepare_steps();

  Domain& domain_;
  Pass density_;
  // Both ways fetch the two sides as the two parts of a value, whichever rank has them.
  std::optional<Chain> transforms_;
  Tables no_tables_;
  std::optional<Halos> halos_;
  std::vector<StencilPass> steps_;  // by axis: a cell further to each side
  std::optional<Pass> opening_;
  std::optional<Pass> closing_;
};

}  // namespace quench

// On a fine grid a vortex's face lies deep in its core. So the density that counts is the one that
// is found on both sides of a point, some way off along any one axis.
#pragma once

#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/exec/stencil_kernel.hpp"

namespace quench {

class BackgroundDensity {
 public:
  explicit BackgroundDensity(Domain& domain);

  // Collective. Leaves that in the real part of `result`, and the point's own density in the other.
  // The reaches are whole cells. On blocks it takes two more fields from the domain.
  void find(Field& psi, const std::array<double, kAxes>& reaches, Field& result);

 private:
  void prepare_transforms();
  void prepare_steps();

  Domain& domain_;
  GridKernel density_;
  // Transforms and stencils alike fetch the two sides as the two parts of one complex value.
  std::optional<SpectralPipeline> transforms_;
  std::optional<HaloExchange> halos_;
  std::vector<StencilKernel> steps_;  // by axis: a cell further to each side
  std::optional<GridKernel> opening_;
  std::optional<GridKernel> closing_;
};

}  // namespace quench

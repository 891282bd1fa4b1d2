// The density around a vortex, which tells it from a winding in the noise outside the cloud. On a
// fine grid a vortex's plaquette lies deep in its core. So the density that counts is the one that
// is found on both sides of a point, some way off along any one axis.
#pragma once

#include "solvers/exec/member_scalars.hpp"
#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/exec/stencil_kernel.hpp"

namespace quench {

class BackgroundDensity {
 public:
  using Reaches = std::array<double, kAxes>;

  explicit BackgroundDensity(Domain& domain);

  // Collective. Leaves the background in Re `result`, and the point's own density in Im `result`.
  // Each member's reaches are whole cells. On Cartesian blocks the search takes two more fields.
  void find(Field& psi, std::span<const Reaches> reaches, Field& result);

 private:
  Domain& domain_;
  MemberScalars reaches_;  // by axis
  GridKernel density_;
  // Transforms and stencils alike fetch the two sides as the two parts of one complex value.
  std::optional<SpectralPipeline> transforms_;
  std::optional<SpectralPipeline> within_halos_;  // the same on padded slabs, with no transpose
  std::optional<HaloExchange> halos_;
  std::vector<StencilKernel> steps_;  // by axis: a cell further to each side
  std::optional<GridKernel> opening_;
  std::optional<GridKernel> closing_;
};

}  // namespace quench

// The dipolar potential: the total density, convolved with the kernel whose transform is
// strength (3 cos^2 theta - 1).
#pragma once

#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/gpe/core/free_space_dipolar_kernel.hpp"

namespace quench::gpe {

class Dipoles {
 public:
  // Turns a coefficient that depends on time into the number to use, such as its integral.
  using Weigh = std::function<Expr(const Expr&)>;

  // The model and the cache must outlive the dipoles.
  Dipoles(const Grid& grid, const Model& model, CoefficientCache& cache);

  // Call after the cache has been filled.
  void fill(Domain& domain) const {
    if (isolated_) isolated_->fill(domain, waves_);
  }

  // Makes the pipeline carry the potential in its real part, and gives the formula that reads it.
  // The convolution starts and ends along `axis`, so that it can share the caller's sweeps there.
  Expr convolve(SpectralPipeline& pipeline, int axis, const Expr& density,
                const Weigh& weigh = std::identity()) const;

 private:
  using Order = std::array<int, kAxes>;

  [[nodiscard]] Expr periodic_kernel(const Weigh& weigh) const;
  void convolve_periodically(SpectralPipeline& pipeline, const Order& axes,
                             const Weigh& weigh) const;
  void convolve_in_isolation(SpectralPipeline& pipeline, const Order& axes,
                             const Weigh& weigh) const;

  const Dipolar& dipolar_;
  Kinetic waves_;  // periodic, whatever the boundaries of psi
  std::optional<FreeSpaceDipolarKernel> isolated_;
};

}  // namespace quench::gpe

// The dipolar potential: the total density, convolved with the kernel whose transform is
// strength (3 cos^2 theta - 1).
#pragma once

#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/gpe/free_space_dipolar_kernel.hpp"

namespace quench::gpe {

class Dipoles {
 public:
  // Turns a coefficient that depends on time into the number to use, such as its integral.
  using Weigh = std::function<Expr(const Expr&)>;

  // The model and the tables must outlive it.
  Dipoles(const Grid& grid, const Model& model, CoefficientCache& cache);

  // After the tables'.
  void fill(Domain& domain) const;

  // Makes the chain carry the potential, in its real part, and gives the formula of that. It starts
  // and ends along `axis`, so that it can share those sweeps.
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
  double points_;
  std::optional<FreeSpaceDipolarKernel> isolated_;
};

}  // namespace quench::gpe

// The derivative A of (H - mu) psi at a stationary state. It is symmetric, and a small change d of
// psi obeys i hbar dd/dt = A d. It comes from differentiating the formulas of H, so a term needs no
// definition of its own here. All energies are in units of the state's own scale of energy.
#pragma once

#include "solvers/gpe/core/hamiltonian.hpp"
#include "solvers/gpe/modes/block_algebra.hpp"

namespace quench::gpe {

class Hessian {
 public:
  // Adds to the Hamiltonian's cache, which must be filled before linearise(). The first two
  // arguments must outlive this object.
  Hessian(BlockAlgebra& algebra, Hamiltonian& hamiltonian, FieldSet psi);

  // The fields that a Hessian holds, and takes while it works, apart from whole vectors.
  static int own_fields(const Stage& stage, const Model& model);

  // Call first, with the unit of energy. Finds mu, and gives the state's residual: the size of the
  // preconditioned (H - mu) psi over that of psi.
  double linearise(double unit);
  [[nodiscard]] double unit() const { return unit_; }

  // image = (A + shift) d. Gives <d|image>.
  double apply(const FieldSet& d, const FieldSet& image, double shift = 0);
  // z = K r, for a positive K that is like 1 / (A + shift) on short waves and outside the cloud.
  // Gives <r|z>.
  double precondition(const FieldSet& r, const FieldSet& z, double shift);
  // Solves (A + shift) x = r roughly, by conjugate gradients. If these come upon a direction of
  // negative curvature, gives that instead.
  Vector solve(Vector r, double shift);

 private:
  void add_kinetic(SpectralPipeline& pipeline, int a) const;
  void prepare_preconditioner(SpectralPipeline& pipeline, int a, const Expr& potential) const;
  [[nodiscard]] Bindings bindings(double shift);
  double keep_long_range();
  void absorb_residual(const FieldSet& r, double peak_density);

  BlockAlgebra& algebra_;
  Domain& domain_ = algebra_.domain();
  const Hamiltonian& hamiltonian_;
  FieldSet psi_;
  double unit_ = 1;
  std::vector<double> mu_;
  std::vector<std::array<Expr, kAxes>> kinetic_energy_;  // by component and axis
  std::vector<std::array<Expr, kAxes>> dispersion_;
  // Each component's potential beyond the local terms: that of long range, less the state's misfit.
  Vector potential_;

  std::optional<SpectralPipeline> convolve_state_;
  std::optional<GridKernel> keep_long_range_;
  std::optional<SpectralPipeline> convolve_change_;
  // The other kernels come by component.
  std::vector<SpectralPipeline> apply_hamiltonian_;
  std::vector<SpectralPipeline> apply_;
  std::vector<SpectralPipeline> precondition_;
};

}  // namespace quench::gpe

// The derivative A of (H - mu) psi at a stationary state. It is symmetric, and a small change d of
// psi obeys i hbar dd/dt = A d. It comes from differentiating the formulas of H, so a term needs no
// definition of its own here. All energies are in units of the state's own scale of energy.
#pragma once

#include "solvers/gpe/core/hamiltonian.hpp"
#include "solvers/gpe/ground_state/ground_state_kernels.hpp"
#include "solvers/gpe/modes/block_algebra.hpp"

namespace quench::gpe {

class Hessian {
 public:
  struct Solve {
    double shift;
    double reduction;  // of the residual
    int most_iterations;
    // Whether to give a direction of negative curvature, if one turns up, in place of the solution.
    bool seeks_descent;
  };

  // Adds to the Hamiltonian's cache, which must be filled before begin(). The arguments must
  // outlive this object.
  Hessian(BlockAlgebra& algebra, Hamiltonian& hamiltonian);

  // The fields for the copy of psi, and for the long-range terms.
  static int own_fields(const Stage& stage, const Model& model);

  // Call first, with the unit of energy. Copies psi, and linearises about it.
  double begin(const FieldSet& psi, double unit);
  // The copy of psi. After changing it, call linearise().
  [[nodiscard]] const FieldSet& state() const { return psi_; }
  // Finds mu and r = (H - mu) psi. Gives the state's residual, which is |K r| / |psi|.
  double linearise(const FieldSet& r);
  [[nodiscard]] double unit() const { return unit_; }

  // image = H state, for any state.
  void apply_hamiltonian(const FieldSet& state, const FieldSet& image);
  // image = (A + shift) d. Gives <d|image>.
  double apply(const FieldSet& d, const FieldSet& image, double shift = 0);
  [[nodiscard]] BlockAlgebra::Operator as_operator() {
    return [this](const FieldSet& d, const FieldSet& image) { apply(d, image); };
  }
  // z = K r, for a positive K that is like 1 / (A + shift) on short waves and outside the cloud.
  // Gives <r|z>.
  double precondition(const FieldSet& r, const FieldSet& z, double shift);
  // A new random vector, of long waves and within the cloud.
  Vector smooth_noise();
  // Solves (A + shift) x = r by conjugate gradients.
  Vector solve(Vector r, const Solve& how);

 private:
  void add_kinetic(SpectralPipeline& pipeline, int a) const;
  void prepare_preconditioner(SpectralPipeline& pipeline, int a, const Expr& potential) const;
  [[nodiscard]] Bindings bindings(double shift);
  [[nodiscard]] Vector make_potential() const;
  // Finds the long-range potential, of psi unless `state` binds another.
  void keep_long_range(const Bindings& state);

  BlockAlgebra& algebra_;
  Domain& domain_ = algebra_.domain();
  const Hamiltonian& hamiltonian_;
  Vector copy_ = algebra_.make();
  FieldSet psi_ = pointers(copy_);
  double unit_ = 1;
  std::vector<double> mu_;
  std::vector<GroundStateKernels::Terms> terms_;  // by component
  Vector potential_;  // each component's long-range potential in the state, if there is any

  std::optional<SpectralPipeline> convolve_state_;
  std::optional<GridKernel> keep_long_range_;
  std::optional<SpectralPipeline> convolve_change_;
  // The other kernels come by component.
  std::vector<SpectralPipeline> apply_hamiltonian_;
  std::vector<SpectralPipeline> apply_;
  std::vector<SpectralPipeline> precondition_;
};

}  // namespace quench::gpe

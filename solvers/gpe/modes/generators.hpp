// The generators of phases, translations, and rotations about z. The derivatives are by Fourier
// transforms, so between walls they are of second order for a vector that reaches them.
#pragma once

#include "solvers/gpe/modes/hessian.hpp"

namespace quench::gpe {

class Generators {
 public:
  // The first two arguments must outlive this object.
  Generators(BlockAlgebra& algebra, const Hamiltonian& hamiltonian, FieldSet psi);

  // The changes of psi, at unit length, under the phases that H conserves, and under the motions
  // along which its curvature is at most `pinning`.
  std::vector<Vector> symmetries(Hessian& hessian, double pinning);
  static int most_symmetries(int components) { return components + kAxes + 1; }

  // d/dtheta - i l_a, where l_a is the mean angular momentum of the state's component over hbar.
  BlockAlgebra::Operator relative_rotation();

 private:
  // A motion is an axis to move along, or this.
  static constexpr int kRotation = kAxes;

  // The motions that may leave H unchanged: rotation, and those along which it is uniform.
  [[nodiscard]] std::vector<int> possible_motions() const;
  // The change of psi under a motion, less that of its overall phase, at unit length. There is none
  // if the motion leaves the state as it is.
  std::optional<Vector> change_under(int motion);
  // image += the motion's derivative of x
  void add_derivative(int motion, const FieldSet& x, const FieldSet& image);

  BlockAlgebra& algebra_;
  const Hamiltonian& hamiltonian_;
  FieldSet psi_;
  std::array<std::optional<SpectralPipeline>, kAxes> along_;  // each is made on first use
};

}  // namespace quench::gpe

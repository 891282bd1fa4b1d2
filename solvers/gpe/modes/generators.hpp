// The generators of translations, and of rotations about z. The derivatives are by Fourier
// transforms, so between walls they are of second order for a vector that reaches them.
#pragma once

#include "solvers/gpe/core/hamiltonian.hpp"
#include "solvers/gpe/modes/block_algebra.hpp"

namespace quench::gpe {

class Generators {
 public:
  // A motion is the number of an axis to move along, or kRotation.
  static constexpr int kRotation = kAxes;

  // The first two arguments must outlive this object.
  Generators(BlockAlgebra& algebra, const Hamiltonian& hamiltonian, FieldSet psi);

  // image += the motion's derivative of x
  void add_derivative(int motion, const FieldSet& x, const FieldSet& image);
  // d/dtheta - i l_a, where l_a is the mean angular momentum of the state's component over hbar.
  BlockAlgebra::Operator relative_rotation();

 private:
  BlockAlgebra& algebra_;
  const Hamiltonian& hamiltonian_;
  FieldSet psi_;
  std::array<std::optional<SpectralPipeline>, kAxes> along_;  // each is made on first use
};

}  // namespace quench::gpe

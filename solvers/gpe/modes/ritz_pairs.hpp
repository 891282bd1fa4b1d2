// The Bogoliubov problem A y = lambda J y on a small subspace.
//
// A complex solution y = p + i q stands for two real vectors. With lambda = hbar (growth - i
// frequency), the change of psi is p cos(frequency t) + q sin(frequency t), times the growth.
#pragma once

#include "solvers/gpe/modes/lobpcg.hpp"

namespace quench::gpe {

struct RitzPair {
  Complex value;  // lambda, which is purely imaginary for a stable mode
  Eigen::VectorXcd vector;

  [[nodiscard]] bool is_stable() const { return value.real() == 0; }
  // The number of real vectors. If it is 2, the pair stands for its conjugate too.
  [[nodiscard]] Index dimension() const { return value.imag() == 0 ? 1 : 2; }
};

// The pairs with Im lambda <= 0, by rising |lambda|. It leaves out the zero modes that the
// orthonormal columns of `flat` give rise to, which A takes to 0. `scale` is about the largest
// |lambda| that matters.
std::vector<RitzPair> ritz_pairs(const Lobpcg::Projection& projection, const Matrix& flat,
                                 double scale);

// Makes the pairs fit to be iterated on. Values closer than `degenerate` of themselves are one
// level.
void orthogonalise_levels(std::span<RitzPair> pairs, const Matrix& times_i, double degenerate);

// The form that gives |u|^2 - |v|^2 from the matrix of J, for u = (p + i q) / 2 and conj(v) = (p -
// i q) / 2. From the matrix of i times an operator, it gives the same difference of expectations.
inline ComplexMatrix krein_form(const Matrix& times_i) { return times_i * (-kI / 2.0); }

// The columns' combinations that are orthogonal under a Hermitian form, with squares of 1 or -1.
ComplexMatrix orthonormalised(const ComplexMatrix& columns, const ComplexMatrix& form);

// Groups the pairs of equal value, and calls `change` with each group's vectors as columns.
void for_each_level(std::span<RitzPair> pairs, double degenerate,
                    const std::function<void(bool is_stable, ComplexMatrix& columns)>& change);

}  // namespace quench::gpe

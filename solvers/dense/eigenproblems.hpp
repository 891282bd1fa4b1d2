// Small dense eigenproblems, by Eigen. They have a folder of their own because its solvers take
// long to compile. Equal matrices give equal bits on every rank.
#pragma once

#include <Eigen/Core>
#include <complex>

namespace quench::dense {

using Complex = std::complex<double>;
using Matrix = Eigen::MatrixXd;
using ComplexMatrix = Eigen::MatrixXcd;

// Rising eigenvalues, and an orthonormal eigenvector in each column.
template <class Vectors>
struct SelfAdjointEigenpairs {
  Eigen::VectorXd values;
  Vectors vectors;
};
SelfAdjointEigenpairs<Matrix> symmetric_eigenpairs(const Matrix& matrix);
SelfAdjointEigenpairs<ComplexMatrix> hermitian_eigenpairs(const ComplexMatrix& matrix);

struct Eigenpairs {
  Eigen::VectorXcd values;
  ComplexMatrix vectors;  // of unit length
};
// Solves A y = lambda B y, where either matrix may be singular, by inverting A - shift B. Values of
// about the size of the shift are the most accurate, and infinite ones are left out.
Eigenpairs eigenpairs_of_pencil(const Matrix& a, const Matrix& b, double shift);

// basis^T matrix basis
Matrix congruent(const Matrix& matrix, const Matrix& basis);

// The coefficients of an orthonormal basis for the span of some vectors, given their Gram matrix.
// With the vectors scaled to unit length, it leaves out directions whose squared length is below
// `least`. Its first columns span the first `favoured` vectors, so no later vector can displace
// any part of those.
Matrix orthonormal_basis(const Matrix& gram, double least, Eigen::Index favoured = 0);

}  // namespace quench::dense

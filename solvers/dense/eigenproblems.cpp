#include "solvers/dense/eigenproblems.hpp"

#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <vector>

#include "solvers/base/errors.hpp"

namespace quench::dense {
namespace {

void require_success(Eigen::ComputationInfo outcome) {
  if (outcome != Eigen::Success) throw NumericalError("a dense eigenproblem did not converge");
}

template <class Vectors>
SelfAdjointEigenpairs<Vectors> solve_self_adjoint(const Vectors& matrix) {
  if (matrix.size() == 0) return {};
  const Eigen::SelfAdjointEigenSolver<Vectors> solver(matrix);
  require_success(solver.info());
  return {solver.eigenvalues(), solver.eigenvectors()};
}

}  // namespace

SelfAdjointEigenpairs<Matrix> symmetric_eigenpairs(const Matrix& matrix) {
  return solve_self_adjoint(matrix);
}

SelfAdjointEigenpairs<ComplexMatrix> hermitian_eigenpairs(const ComplexMatrix& matrix) {
  return solve_self_adjoint(matrix);
}

Eigenpairs eigenpairs_of_pencil(const Matrix& a, const Matrix& b, double shift) {
  constexpr double kMostShifts =
      1e12;  // any further out, an eigenvalue is infinite but for rounding
  const Matrix shifted = a - shift * b;
  const Matrix inverted = Eigen::PartialPivLU<Matrix>(shifted).solve(b);
  const Eigen::EigenSolver<Matrix> solver(inverted);
  require_success(solver.info());
  const ComplexMatrix vectors = solver.eigenvectors();
  Eigenpairs pairs{Eigen::VectorXcd(a.rows()), ComplexMatrix(a.rows(), a.rows())};
  Eigen::Index finite = 0;
  for (Eigen::Index i = 0; i < a.rows(); ++i) {
    const Complex inverse = solver.eigenvalues()[i];
    if (std::abs(inverse * shift) * kMostShifts < 1) continue;
    pairs.values[finite] = shift + std::conj(inverse) / std::norm(inverse);
    pairs.vectors.col(finite++) = vectors.col(i);
  }
  return {pairs.values.head(finite), pairs.vectors.leftCols(finite)};
}

Matrix congruent(const Matrix& matrix, const Matrix& basis) {
  const Matrix adjoint = basis.transpose();
  const Matrix images = matrix * basis;
  return adjoint * images;
}

Matrix orthonormal_basis(const Matrix& gram, double least, Eigen::Index favoured) {
  const Matrix units =
      gram.diagonal()
          .unaryExpr([](double square) { return square > 0 ? 1 / std::sqrt(square) : 0; })
          .asDiagonal();
  const auto orthonormalised = [&](const Matrix& columns) -> Matrix {
    auto [squares, directions] = symmetric_eigenpairs(congruent(gram, columns));
    const Eigen::Index rank = (squares.array() > least).count();
    const Matrix kept =
        directions.rightCols(rank) * squares.tail(rank).cwiseSqrt().cwiseInverse().asDiagonal();
    return columns * kept;
  };
  const Matrix first = orthonormalised(units.leftCols(favoured));
  const Matrix others = units.rightCols(gram.cols() - favoured);
  const Matrix adjoint = first.transpose();
  const Matrix shares = adjoint * Matrix(gram * others);
  const Matrix rest = orthonormalised(others - Matrix(first * shares));
  Matrix basis(gram.rows(), first.cols() + rest.cols());
  basis.leftCols(first.cols()) = first;
  basis.rightCols(rest.cols()) = rest;
  return basis;
}

}  // namespace quench::dense

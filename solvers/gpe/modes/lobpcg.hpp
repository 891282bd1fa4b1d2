// The subspace of LOBPCG, Knyazev's locally optimal block preconditioned conjugate gradients, for
// any eigenproblem of the Hessian A and of J, which multiplies by i.
//
// The subspace is spanned by some locked vectors, the Ritz vectors X, and for each of those that
// has not converged, its last change P and its preconditioned residual W. The caller solves the
// projected problem, and says which Ritz vectors to keep. No images are stored, because applying A
// costs less than combining them would.
#pragma once

#include "solvers/gpe/modes/hessian.hpp"

namespace quench::gpe {

// A Ritz vector x, which should satisfy A x = own x + of_partner x_partner.
struct RitzVector {
  Eigen::VectorXd coordinates;
  Complex own;
  double tolerance;  // on the norm of the residual
  Index partner = -1;
  Complex of_partner = 0;
};

class Lobpcg {
 public:
  // Makes sure that the domain has room for so many vectors.
  using Reserve = std::function<void(Index vectors)>;

  // The matrices of A and J, and the locked vectors, in an orthonormal basis of the subspace.
  struct Projection {
    Matrix hessian;
    Matrix times_i;
    Matrix locked;
  };

  // The first two arguments must outlive this object.
  Lobpcg(BlockAlgebra& algebra, Hessian& hessian, Reserve reserve)
      : algebra_(algebra), hessian_(hessian), reserve_(std::move(reserve)) {}

  // The most vectors that the iteration holds, for so many Ritz vectors and none locked.
  static Index vectors_needed(Index block) { return 4 * block + BlockAlgebra::kWorkVectors; }

  [[nodiscard]] BlockAlgebra& algebra() const { return algebra_; }
  [[nodiscard]] Hessian& hessian() const { return hessian_; }

  // Adds smooth random vectors to the next subspace, and with `partners` also J times each.
  void add_random(Index count, bool partners);
  // Turns the residuals into W, with A + shift for the preconditioner, and projects.
  Projection project(double shift, bool needs_times_i);
  // Makes these vectors of the last projection the new X, and gives the norms of their residuals.
  std::vector<double> keep(std::span<const RitzVector> wanted);

  // Leaves only the locked vectors and the first `count` of X.
  void truncate(Index count);
  // Empties the subspace, but for the locked vectors, and gives the first `count` of X.
  std::vector<Vector> take_ritz_vectors(Index count);
  // Keeps these vectors, and then J times each, in every later subspace.
  void lock(std::vector<Vector> vectors);

 private:
  void make_room(Index more);

  BlockAlgebra& algebra_;
  Hessian& hessian_;
  Reserve reserve_;
  std::vector<Vector> locked_;
  std::vector<Vector> x_;
  std::vector<Vector> directions_;  // P and W
  std::vector<Vector> residuals_;
  Matrix to_orthonormal_;               // the last projection's basis, in terms of the vectors
  std::array<Matrix, 3> among_locked_;  // the matrices of 1, A and J
};

}  // namespace quench::gpe

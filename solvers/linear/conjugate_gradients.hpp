// Solves A x = b by preconditioned conjugate gradients, for a symmetric positive definite A. Every
// method is collective.
#pragma once

#include "solvers/linear/linear_operator.hpp"
#include "solvers/linear/vector_space.hpp"
#include "solvers/stage/restart_state.hpp"

namespace quench {

class ConjugateGradients {
 public:
  // The fields that the solver takes from the domain, and how many of those a checkpoint holds.
  static constexpr int kFields = 5;
  static constexpr int kRestartFields = 4;

  // The arguments must outlive the solver.
  ConjugateGradients(VectorSpace& space, LinearOperator& matrix, Preconditioner& preconditioner)
      : space_(space),
        matrix_(matrix),
        preconditioner_(preconditioner),
        r_(space.make_vector()),
        z_(space.make_vector()),
        work_(space.make_vector()),
        direction_(space.make_vector()),
        answer_(space.make_vector()) {}

  // Set this to b before start(). It then becomes the residual.
  [[nodiscard]] Field& rhs() { return r_; }
  // Others may use this array between calls.
  [[nodiscard]] Field& work() { return work_; }

  void start();
  void iterate();
  RestartState restart_state();

  // The norm of the preconditioned residual z, which estimates the error of the answer.
  [[nodiscard]] double error() const { return error_; }
  // The answer is set once there has been an iteration.
  [[nodiscard]] Field& answer() { return answer_; }

 private:
  void precondition();

  VectorSpace& space_;
  LinearOperator& matrix_;
  Preconditioner& preconditioner_;
  Field r_;
  Field z_;
  Field work_;
  Field direction_;
  Field answer_;
  double r_z_ = 0;
  double previous_r_z_ = 0;  // 0 before the first iteration
  double error_ = 0;
};

}  // namespace quench

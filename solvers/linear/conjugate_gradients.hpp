// Solves A x = b by preconditioned conjugate gradients, for a symmetric positive definite A. Every
// method is collective.
#pragma once

#include <cmath>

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
      : space_(space), matrix_(matrix), preconditioner_(preconditioner) {}

  // Set this field to b before start(). It then becomes the residual.
  [[nodiscard]] Field& rhs() { return r_; }
  // A work field that others may use between calls.
  [[nodiscard]] Field& work() { return work_; }

  // Begins a solve from x = 0.
  void start() {
    previous_r_z_ = 0;
    precondition();
  }

  // p = z + beta p, x = x + alpha p, r = r - alpha A p, and z = M^-1 r.
  void iterate() {
    const bool is_first = previous_r_z_ == 0;
    space_.scale_and_add(direction_, is_first ? 0 : r_z_ / previous_r_z_, z_);
    const View curvature = matrix_.apply(direction_, work_);
    space_.step(answer_, is_first ? 0 : 1, direction_, r_, work_, r_z_, curvature);
    previous_r_z_ = r_z_;
    precondition();
  }

  RestartState restart_state() {
    return {{{"r", &r_}, {"z", &z_}, {"direction", &direction_}, {"answer", &answer_}},
            {{"r_z", &r_z_}, {"previous_r_z", &previous_r_z_}, {"error", &error_}}};
  }

  // The norm of the preconditioned residual z, which estimates the error of the answer.
  [[nodiscard]] double error() const { return error_; }
  // The answer is set once there has been an iteration.
  [[nodiscard]] Field& answer() { return answer_; }

 private:
  void precondition() {
    preconditioner_.apply(r_, z_, work_);
    const auto [r_z, z_z] = space_.products(r_, z_);
    r_z_ = r_z;
    error_ = std::sqrt(z_z);
  }

  VectorSpace& space_;
  LinearOperator& matrix_;
  Preconditioner& preconditioner_;
  Field r_ = space_.make_vector();
  Field z_ = space_.make_vector();
  Field work_ = space_.make_vector();
  Field direction_ = space_.make_vector();
  Field answer_ = space_.make_vector();
  double r_z_ = 0;
  double previous_r_z_ = 0;  // 0 before the first iteration
  double error_ = 0;
};

}  // namespace quench

// Solves a diffusion matrix's equations one iteration at a time, by conjugate gradients with a
// multigrid preconditioner, and estimates the error. If a solve proves slow on a composite, later
// ones add the clusters' correction. Every method is collective.
#pragma once

#include "solvers/linear/cluster_correction.hpp"
#include "solvers/linear/conjugate_gradients.hpp"
#include "solvers/linear/multigrid.hpp"

namespace quench {

class DiffusionSolver {
 public:
  // The fields that the solver takes from the domain, and how many of those a checkpoint holds.
  static constexpr int kFields = MultigridLevel::kMatrixArrays + ConjugateGradients::kFields;
  static constexpr int kRestartFields =
      MultigridLevel::kMatrixArrays + ConjugateGradients::kRestartFields;

  // `space` and `halos` must outlive the solver.
  DiffusionSolver(VectorSpace& space, HaloExchange& halos, AxisSet periodic)
      : matrix_(space, halos),
        multigrid_(matrix_, halos),
        preconditioner_(multigrid_, matrix_, halos, periodic),
        iteration_(space, matrix_, preconditioner_) {}

  // Set the matrix and the right-hand side before start().
  [[nodiscard]] MultigridLevel& matrix() { return matrix_; }
  [[nodiscard]] Field& rhs() { return iteration_.rhs(); }
  // The answer is set once there has been an iteration.
  [[nodiscard]] Field& answer() { return iteration_.answer(); }
  // A work field that others may use between calls.
  [[nodiscard]] Field& work() { return iteration_.work(); }

  void start();
  void iterate();
  // Ends a solve. Says whether the next has another preconditioner, whose errors are not
  // comparable.
  bool finish();

  [[nodiscard]] int iterations() const { return iterations_; }
  // The norm of the preconditioned residual.
  [[nodiscard]] double apparent_error() const { return iteration_.error(); }
  // The norm of the answer's error, with an allowance for what the preconditioner does not see.
  [[nodiscard]] double likely_error() const { return understatement() * apparent_error(); }
  // Whether a fresh solve from the true residual would gain more than further iterations.
  [[nodiscard]] bool has_stagnated() const;

  RestartState restart_state();
  // Rebuilds the preconditioner from the matrix. Call it once the restart state has been restored.
  void renew_preconditioner();

 private:
  [[nodiscard]] double understatement() const;

  DiffusionMatrix matrix_;
  Multigrid multigrid_;
  ClusterCorrection preconditioner_;
  ConjugateGradients iteration_;
  int iterations_ = 0;
  double first_error_ = 0;     // the apparent error at the start
  double understatement_ = 1;  // the largest that any solve has ended with
  bool uses_clusters_ = false;
  bool wants_clusters_ = false;  // holds from an iteration until finish()
};

}  // namespace quench

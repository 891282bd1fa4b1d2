// Solves the finest level's equations by conjugate gradients, preconditioned by a V-cycle. The
// level's right-hand side becomes the residual r, and its solution z, the cycle's answer to that.
#pragma once

#include "solvers/linear/multigrid.hpp"
#include "solvers/stage/restart_state.hpp"

namespace quench {

// Everything is collective.
class ConjugateGradients {
 public:
  static constexpr int kFields = MultigridLevel::kArrays + 2;

  ConjugateGradients(Domain& domain, HaloExchange& halos);

  // Where the matrix and the right-hand side go.
  [[nodiscard]] MultigridLevel& equations() { return multigrid_.finest(); }

  void start();
  void iterate();

  RestartState restart_state();
  // Takes the place of start() once that has been recalled.
  void resume() { multigrid_.coarsen(); }

  // The root of the sum of z^2: an estimate of the answer's error.
  [[nodiscard]] double error() const { return error_; }
  // Set once there has been an iteration.
  [[nodiscard]] Field& answer() { return answer_; }

 private:
  std::vector<double> run(Operation& operation, std::span<const double> scalars, int totals);
  void precondition();

  Domain& domain_;
  HaloExchange& halos_;
  std::unique_ptr<Operation> products_;
  std::unique_ptr<Operation> turn_;
  std::unique_ptr<Operation> multiply_;
  std::unique_ptr<Operation> move_;
  Multigrid multigrid_;
  Field direction_;
  Field answer_;
  double r_z_ = 0;
  double previous_r_z_ = 0;  // 0 before the first iteration
  double error_ = 0;
};

}  // namespace quench

// Solves the equations of the coarsest multigrid level exactly, by Gaussian elimination. Every rank
// does all of it, on the host.
#pragma once

#include "solvers/linear/multigrid_level.hpp"

namespace quench {

// Every method is collective.
class CoarseSolver {
 public:
  explicit CoarseSolver(Domain& domain);

  // Must be called whenever the level's matrix has changed.
  void factorise(const MultigridLevel& level);
  void solve(const MultigridLevel& level, const Field& rhs, Field& solution);

 private:
  // Gathers one of the level's arrays from all ranks.
  std::vector<double> gather(const MultigridLevel& level, const Field& array);
  [[nodiscard]] View own_part(const MultigridLevel& level) const;

  Domain& domain_;
  std::unique_ptr<Operation> download_;
  std::unique_ptr<Operation> upload_;
  Buffer host_;  // a value for each cell of all ranks
  Index cells_ = 0;
  std::vector<double> couplings_;  // [i][j] for j > i, as the elimination leaves them
  std::vector<Index> row_ends_;    // the column beyond the last coupling of each row
  std::vector<double> inverse_pivots_;
};

}  // namespace quench

// Solves the equations of the coarsest level exactly. Every rank does all of it, on the host.
#pragma once

#include "solvers/heat/level.hpp"

namespace quench::heat {

// Everything is collective.
class CoarsestSolver {
 public:
  explicit CoarsestSolver(Domain& domain);

  // Call whenever the level's matrix has changed.
  void factorise(const Level& level);
  // Sets the level's solution from its right-hand side.
  void solve(const Level& level);

 private:
  // One of the level's arrays, from all ranks.
  std::vector<double> gather(const Level& level, int array);
  [[nodiscard]] View own_part(const Level& level) const;

  Domain& domain_;
  std::unique_ptr<Operation> download_;
  std::unique_ptr<Operation> upload_;
  Buffer host_;  // a value for each cell of all ranks
  Index cells_ = 0;
  std::vector<double> couplings_;  // [i][j] for j > i, as the elimination leaves them
  std::vector<double> inverse_pivots_;
};

}  // namespace quench::heat

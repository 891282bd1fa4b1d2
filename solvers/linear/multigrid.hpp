// A symmetric V-cycle, which approximates the inverse of a MultigridLevel's matrix.
//
// Each rank joins its cells in pairs along the axes that conduct best, so any counts and any
// anisotropy will do. A coarse face conducts as its fine faces in parallel, over twice the
// distance. The smoother is Jacobi's with Chebyshev's weights, which does not depend on the split.
#pragma once

#include <map>

#include "solvers/linear/coarse_solver.hpp"

namespace quench {

// Everything is collective.
class Multigrid {
 public:
  Multigrid(Domain& domain, HaloExchange& halos);

  // About how large all the coarser levels will be, beside the finest. Not collective.
  static double coarse_share(const Grid& grid, const std::array<double, kAxes>& conductivity);

  [[nodiscard]] MultigridLevel& finest() { return *levels_.front(); }

  // Call whenever the finest matrix has changed.
  void coarsen();
  // Sets the finest solution from its right-hand side. Spoils its spare array.
  void cycle() { cycle(0); }

 private:
  // Between a level and the next, which is halved along some axes.
  struct Transfer {
    std::unique_ptr<Operation> matrix;
    std::unique_ptr<Operation> restriction;
    std::unique_ptr<Operation> prolongation;
  };

  Transfer& transfer(AxisSet halved);
  AxisSet axes_to_halve(const MultigridLevel& level);
  void fill_solution_halos(const MultigridLevel& level);
  void smooth(MultigridLevel& level, double weight);
  void cycle(std::size_t index);

  Domain& domain_;
  HaloExchange& halos_;
  std::unique_ptr<Operation> strengths_;
  std::unique_ptr<Operation> first_smoothing_;
  std::unique_ptr<Operation> smoothing_;
  std::unique_ptr<Operation> residual_;
  std::map<AxisSet, Transfer> transfers_;
  CoarseSolver coarsest_;
  std::vector<std::unique_ptr<MultigridLevel>> levels_;
  std::vector<AxisSet> halved_;  // from each level to the next
};

}  // namespace quench

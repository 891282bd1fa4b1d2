// A diffusion matrix, and a symmetric V-cycle that approximates its inverse.
//
// Each rank joins its cells in pairs along the axes that conduct best, so any counts and any
// anisotropy will do. A coarse face conducts as its fine faces in parallel, over twice the
// distance. The smoother is Jacobi's with Chebyshev's weights, which does not depend on the split.
// Every method is collective.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "solvers/linear/coarse_solver.hpp"
#include "solvers/linear/linear_operator.hpp"

namespace quench {

// The matrix of the finest level.
class DiffusionMatrix final : public LinearOperator, public MultigridLevel {
 public:
  DiffusionMatrix(Domain& domain, VectorSpace& space, HaloExchange& halos);

  View apply(Field& x, Field& y) override;

 private:
  HaloExchange& halos_;
  Kernel product_;
};

class Multigrid final : public Preconditioner {
 public:
  static constexpr int kArraysOfCoarseLevel = MultigridLevel::kMatrixArrays + 3;

  Multigrid(Domain& domain, VectorSpace& space, HaloExchange& halos, MultigridLevel& finest);

  // About how large all the coarser levels will be, as a share of the finest. Not collective.
  static double coarse_share(const Grid& grid, const std::array<double, kAxes>& conductivity);

  // Builds the coarser levels. Call it whenever the finest matrix has changed.
  void coarsen();

  void apply(Field& r, Field& z, Field& work) override { cycle(0, r, z, work); }

 private:
  struct CoarseLevel {
    MultigridLevel level;
    Field rhs = level.make_vector();
    Field solution = level.make_vector();
    Field work = level.make_vector();
  };
  // The kernels between a level and the next, which is halved along some axes.
  struct Transfer {
    Kernel matrix;
    Kernel restriction;
    Kernel prolongation;
  };

  MultigridLevel& level(std::size_t index) {
    return index == 0 ? finest_ : coarser_[index - 1].level;
  }
  Transfer& transfer(AxisSet halved);
  AxisSet axes_to_halve(const MultigridLevel& level);
  void cycle(std::size_t index, Field& rhs, Field& solution, Field& work);

  Domain& domain_;
  VectorSpace& space_;
  HaloExchange& halos_;
  MultigridLevel& finest_;
  Kernel strengths_;
  Kernel first_smoothing_;
  Kernel smoothing_;
  Kernel residual_;
  std::map<AxisSet, Transfer> transfers_;
  CoarseSolver coarsest_;
  std::deque<CoarseLevel> coarser_;
  std::vector<AxisSet> halved_;  // from each level to the next
};

}  // namespace quench

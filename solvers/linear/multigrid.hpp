// A diffusion matrix, and a symmetric multigrid V-cycle that approximates its inverse.
//
// Each rank merges its cells in pairs along the axes that conduct best (semi-coarsening), so any
// counts and any anisotropy will do. A coarse face conducts as its fine faces in parallel, over
// twice the distance. The smoother is Jacobi's with Chebyshev weights, so the split over ranks does
// not affect it. Every method is collective.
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
  DiffusionMatrix(VectorSpace& space, HaloExchange& halos);

  View apply(Field& x, Field& y) override;

 private:
  HaloExchange& halos_;
  Kernel product_;
};

class Multigrid final : public Preconditioner {
 public:
  static constexpr int kArraysOfCoarseLevel = MultigridLevel::kMatrixArrays + 3;

  Multigrid(MultigridLevel& finest, HaloExchange& halos);

  // About how large all the coarser levels will be, as a share of the finest. Not collective.
  static double coarse_share(const Grid& grid, const std::array<double, kAxes>& conductivity);

  // Builds the coarser levels. Call it whenever the finest matrix has changed.
  void coarsen();

  void apply(Field& r, Field& z, Field& work) override { cycle(0, r, z, work); }

 private:
  struct CoarseLevel {
    MultigridLevel level;
    Field rhs = level.space.make_vector(level.box);
    Field solution = level.space.make_vector(level.box);
    Field work = level.space.make_vector(level.box);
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

  MultigridLevel& finest_;
  HaloExchange& halos_;
  Domain& domain_ = finest_.space.domain();
  Kernel strengths_;
  Kernel first_smoothing_;
  Kernel smoothing_;
  Kernel residual_;
  std::map<AxisSet, Transfer> transfers_;
  CoarseSolver coarsest_{domain_};
  std::deque<CoarseLevel> coarser_;
  std::vector<AxisSet> halved_;  // the axes that are halved from each level to the next
};

}  // namespace quench

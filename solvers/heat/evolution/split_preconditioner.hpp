// The preconditioner of implicit steps: a V-cycle for the cells that conduct, and Jacobi's method
// for those whose diagonal dominates, because their capacity far outweighs their conduction. There
// the coarser levels could only overshoot. Every method is collective.
#pragma once

#include "solvers/linear/multigrid.hpp"

namespace quench::heat::implicit {

constexpr ArrayArg kResidual = ArrayArg::field("residual", kReal);
constexpr ArrayArg kCorrectionOfT = ArrayArg::field("correction", kReal);

// The sum of the conductances of a cell's faces, as a formula of the matrix.
Expr conduction(const Grid& grid);

class SplitPreconditioner final : public Preconditioner {
 public:
  SplitPreconditioner(DiffusionMatrix& matrix, HaloExchange& halos);

  // 1 in the cells that are left to Jacobi's method, as a formula of the matrix.
  static Expr is_diagonally_dominant(const Grid& grid);

  // Call update() whenever the matrix has changed, with the share of the part's cells that are left
  // to Jacobi's method.
  void update(double dominant_share);
  void apply(Field& r, Field& z, Field& work) override;

 private:
  DiffusionMatrix& matrix_;
  Domain& domain_ = matrix_.space.domain();
  Multigrid multigrid_;
  Kernel mask_;
  Kernel jacobi_;
  Field masked_ = matrix_.space.make_vector();
  double dominant_share_ = 0;
};

}  // namespace quench::heat::implicit

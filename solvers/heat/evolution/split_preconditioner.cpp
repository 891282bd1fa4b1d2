#include "solvers/heat/evolution/split_preconditioner.hpp"

namespace quench::heat::implicit {

namespace {

constexpr ScalarArg kHasCycled{"has_cycled"};
constexpr ArrayArg kMasked = ArrayArg::field("masked", kReal);

Kernel masking(Domain& domain) {
  const Expr light =
      select(SplitPreconditioner::is_diagonally_dominant(domain.grid()), 0, kResidual.re());
  return {domain, KernelSpec{"implicit_mask", {{kMasked, light}}, {}, domain.precision()}};
}

// z = r / diagonal in the cells whose diagonal dominates. The others keep the V-cycle's z.
Kernel dividing(Domain& domain) {
  const Expr z = select(SplitPreconditioner::is_diagonally_dominant(domain.grid()),
                        kResidual.re() / MultigridLevel::diagonal(domain.grid()),
                        select(kHasCycled, kCorrectionOfT.re(), 0));
  return {domain, KernelSpec{"implicit_jacobi", {{kCorrectionOfT, z}}, {}, domain.precision()}};
}

}  // namespace

Expr conduction(const Grid& grid) {
  return Rewriter([](const Expr& node) -> std::optional<Expr> {
    return kSinkSlope.is_loaded_by(node) ? std::optional<Expr>(0) : std::nullopt;
  })(MultigridLevel::diagonal(grid));
}

SplitPreconditioner::SplitPreconditioner(DiffusionMatrix& matrix, HaloExchange& halos)
    : matrix_(matrix),
      multigrid_(matrix, halos),
      mask_(masking(domain_)),
      jacobi_(dividing(domain_)) {}

Expr SplitPreconditioner::is_diagonally_dominant(const Grid& grid) {
  constexpr double kDominance = 8;
  return less(kDominance * conduction(grid), kSinkSlope.re());
}

void SplitPreconditioner::update(double dominant_share) {
  dominant_share_ = dominant_share;
  if (dominant_share < 1) multigrid_.coarsen();
}

void SplitPreconditioner::apply(Field& r, Field& z, Field& work) {
  if (dominant_share_ == 0) {
    multigrid_.apply(r, z, work);
    return;
  }
  const Bindings system{matrix_.matrix(), {kResidual, r.view()}};
  const bool cycles = dominant_share_ < 1;
  if (cycles) {
    mask_.run_on(matrix_.local(), {system, {kMasked, masked_.view()}});
    multigrid_.apply(masked_, z, work);
  }
  jacobi_.run_on(
      matrix_.local(),
      {system, {kCorrectionOfT, z.view_for_writing()}, {kHasCycled, cycles ? 1.0 : 0.0}});
}

}  // namespace quench::heat::implicit

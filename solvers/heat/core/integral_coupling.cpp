#include "solvers/heat/core/integral_coupling.hpp"

#include "kernels/formula/calculus.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::heat {

// NOLINTNEXTLINE(misc-no-recursion): no deeper than integrals nest
Expr integral_coupling(const Expr& source) {
  if (!source.uses().integrals) return 0;
  Expr sum = 0;
  for (const auto& [leaf, slope] : gradient(source)) {
    if (!is_integral(leaf.op())) continue;
    const Expr& integrand = leaf.arguments().front();
    const Expr own = abs(Value(sink_slope_of(integrand))) + integral_coupling(integrand);
    const Expr size = slope.uses().may_be_nan ? select(non_finite(slope), 0, slope) : slope;
    sum = sum + abs(Value(size)) * Expr::apply(leaf.op(), own);
  }
  return sum;
}

}  // namespace quench::heat

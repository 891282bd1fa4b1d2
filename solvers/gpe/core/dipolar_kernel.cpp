#include "solvers/gpe/core/dipolar_kernel.hpp"

#include <numbers>

namespace quench::gpe {

DipolarKernel::DipolarKernel(const Grid& grid, const Model& model, CoefficientCache& cache)
    : dipolar_(model.dipolar.value()), waves_(grid, {}, model) {
  if (dipolar_.is_tabulated()) table_.emplace(grid, dipolar_, cache);
}

// 3 (e . k)^2 / k^2 - 1 for the direction e.
Expr DipolarKernel::transform(AxisSet mirrored, const Weigh& weigh) const {
  if (table_) return table_->transform(mirrored, weigh);
  Expr k2 = 0;
  Expr numerator = 0;
  for (int i = 0; i < kAxes; ++i) {
    const Expr& along = real(dipolar_.direction[i]);
    k2 = k2 + waves_.wavenumber_squared(i);
    numerator = numerator + weigh(3 * square(along) - 1) * waves_.wavenumber_squared(i);
    for (int j = 0; j < i; ++j) {
      numerator = numerator + weigh(6 * along * real(dipolar_.direction[j])) *
                                  waves_.wavenumber(i) * waves_.wavenumber(j);
    }
  }
  if (dipolar_.kernel != Dipolar::Kernel::kSphere) return select(k2, numerator / k2, 0);

  // Truncation at a sphere gives a factor 1 + 3 cos(x) / x^2 - 3 sin(x) / x^3, for x = k radius.
  const Expr x = Expr::apply(Op::kSqrt, k2) * dipolar_.radius;
  const Expr inverse = 1 / x;
  const Value wave = unit_phase(x * std::numbers::inv_pi);
  const Expr cut = 1 + 3 * square(inverse) * (wave.re - wave.im * inverse);
  return select(k2, numerator * square(inverse * dipolar_.radius) * cut, 0);
}

}  // namespace quench::gpe

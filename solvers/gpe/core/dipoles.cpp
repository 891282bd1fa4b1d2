#include "solvers/gpe/core/dipoles.hpp"

#include <numbers>

#include "solvers/gpe/core/arguments.hpp"

namespace quench::gpe {

Dipoles::Dipoles(const Grid& grid, const Model& model, CoefficientCache& cache)
    : dipolar_(model.dipolar.value()), waves_(grid, {}, model) {
  if (dipolar_.is_isolated()) isolated_.emplace(dipolar_, cache);
}

Expr Dipoles::convolve(SpectralPipeline& pipeline, int axis, const Expr& density,
                       const Weigh& weigh) const {
  // y comes between the others, because slabs seldom cut it.
  const Order axes = axis == 1 ? Order{1, 0, 2} : Order{axis, 1, 2 - axis};
  pipeline.carry({density}, {kDipolarWork});
  if (isolated_) {
    convolve_in_isolation(pipeline, axes, weigh);
  } else {
    convolve_periodically(pipeline, axes, weigh);
  }
  return Value::carried().re;
}

// strength (3 (e . k)^2 / k^2 - 1) for the direction e, with the inverse transform's 1/N.
Expr Dipoles::periodic_kernel(const Weigh& weigh) const {
  const auto coefficient = [&](const Expr& factor) {
    return weigh(real(dipolar_.strength) * factor / waves_.all_points());
  };
  Expr k2 = 0;
  Expr numerator = 0;
  for (int i = 0; i < kAxes; ++i) {
    const Expr& along = real(dipolar_.direction[i]);
    k2 = k2 + waves_.wavenumber_squared(i);
    numerator = numerator + coefficient(3 * square(along) - 1) * waves_.wavenumber_squared(i);
    for (int j = 0; j < i; ++j) {
      numerator = numerator + coefficient(6 * along * real(dipolar_.direction[j])) *
                                  waves_.wavenumber(i) * waves_.wavenumber(j);
    }
  }
  if (dipolar_.kernel == Dipolar::Kernel::kPeriodic) return select(k2, numerator / k2, 0);

  // Truncation at a sphere gives a factor 1 + 3 cos(x) / x^2 - 3 sin(x) / x^3, for x = k radius.
  const Expr x = Expr::apply(Op::kSqrt, k2) * dipolar_.radius;
  const Expr inverse = 1 / x;
  const Value wave = unit_phase(x * std::numbers::inv_pi);
  const Expr cut = 1 + 3 * square(inverse) * (wave.re - wave.im * inverse);
  return select(k2, numerator * square(inverse * dipolar_.radius) * cut, 0);
}

// The density is real, so half of the first axis's modes determine the rest.
void Dipoles::convolve_periodically(SpectralPipeline& pipeline, const Order& axes,
                                    const Weigh& weigh) const {
  const auto [first, second, third] = axes;
  const double half = waves_.points(first) / 2;
  pipeline.forward(first).narrow(first, static_cast<Index>(half) + 1);
  pipeline.forward(second).forward(third).multiply({periodic_kernel(weigh)});
  pipeline.inverse(third).inverse(second).store().end();
  const Expr mode = Expr::index(first);
  pipeline.load({kDipolarWork}).multiply({less(0, mode) * less(mode, half) + 1 - less(half, mode)});
  pipeline.inverse(first);
}

// Padding the box to twice its size would take eight times the memory. But the modes of that box
// can be chosen as this one's, shifted by a quarter either way along each axis. The real density
// needs four of those eight sets, and conjugating it turns the shifts so far into their opposites.
void Dipoles::convolve_in_isolation(SpectralPipeline& pipeline, const Order& axes,
                                    const Weigh& weigh) const {
  const auto [first, second, third] = axes;
  const auto shift = [&](int axis) {
    return unit_phase(Expr::index(axis) *
                      (-2 * FreeSpaceDipolarKernel::kShift / waves_.points(axis)));
  };
  const Value one = Value::carried(0);
  const Value other = Value::carried(1);
  const auto both_ways = [&](int axis) {
    return Values{one * shift(axis), conj(one) * shift(axis)};
  };
  const auto joined = [&](int axis) { return one * conj(shift(axis)) + conj(other) * shift(axis); };
  const auto kernel = [&](int first_sign, int second_sign) {
    std::array<int, kAxes> signs{1, 1, 1};
    signs[first] = first_sign;
    signs[second] = second_sign;
    return isolated_->transform(
        signs, [&](const Expr& c) { return weigh(c / (4 * waves_.all_points())); });
  };
  const SpectralPipeline::Storage work = members(kDipolarWork, 2);

  pipeline.multiply({shift(first)}).forward(first).store().end();
  pipeline.load({work[0]}).carry(both_ways(second), work).forward(second).store().end();
  for (const int sign : {1, -1}) {
    pipeline.load({work[sign > 0 ? 0 : 1]}).assign(both_ways(third)).forward(third);
    pipeline.multiply({kernel(sign, 1), kernel(-sign, -1)});
    pipeline.inverse(third).assign({joined(third)}).store().end();
  }
  pipeline.load(work).inverse(second).carry({joined(second)}, {work[0]});
  pipeline.inverse(first).multiply({conj(shift(first))});
}

}  // namespace quench::gpe

#include "solvers/heat/enthalpy.hpp"

namespace quench::heat {

Enthalpy::Enthalpy(const CellCoordinates& cells, const Model& model, double reference,
                   CoefficientCache& cache)
    : melts_(model.melting), reference_(reference), rounding_(4 * epsilon(cache.precision())) {
  if (!melts_) return;
  constexpr double kNarrowest = 1e-30;
  const Expr solidus = cells.at_centre(model.melting->solidus.value.re);
  const Expr range = cells.at_centre(model.melting->liquidus.value.re) - solidus;
  Expr capacity = with(cells.at_centre(model.capacity.value.re), kLiquidFraction, 0.5);
  for (const VariableId field : {kTemperature, kPeakTemperature})
    capacity = with(capacity, field, solidus + range / 2);
  // A capacity of 0 is allowed outside the solid.
  const Expr latent =
      select(less(0, capacity), cells.at_centre(model.melting->latent_heat.value.re) / capacity, 0);
  solidus_ = cache.cached(solidus - reference);
  range_ = cache.cached(range);
  latent_ = model.has_latent_heat() ? cache.cached(latent) : 0;
  inverse_width_ = cache.cached(1 / max(range + latent, kNarrowest));
  middle_capacity_ = capacity;
}

Expr Enthalpy::liquid_fraction(const Expr& u) const {
  return melts_ ? clamp((u - solidus_) * inverse_width_, 0, 1) : 0;
}

Expr Enthalpy::temperature(const Expr& u) const {
  if (latent_.is(0)) return u;
  return fma(liquid_fraction(u), range_, min(u, solidus_)) +
         max(u - (solidus_ + range_ + latent_), 0);
}

Expr Enthalpy::liquid_at(const Expr& temperature, const Expr& liquid) const {
  const Expr above = temperature - solidus_;
  const Expr implied = select(range_, clamp(above / range_, 0, 1), less(0, above));
  const Expr agrees = Expr::apply(Op::kLessEqual, abs(above - liquid * range_),
                                  rounding_ * (abs(temperature) + std::fabs(reference_)));
  return select(agrees, liquid, implied);
}

Expr Enthalpy::encode(const Expr& temperature, const Expr& liquid) const {
  return temperature + latent_ * liquid_at(temperature, liquid);
}

Expr Enthalpy::capacity(const Expr& u, const Expr& sensible) const {
  if (latent_.is(0)) return sensible;
  const Expr liquid = liquid_fraction(u);
  return select(less(0, liquid) * less(liquid, 1),
                (sensible * range_ + middle_capacity_ * latent_) * inverse_width_, sensible);
}

}  // namespace quench::heat

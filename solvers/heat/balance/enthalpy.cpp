#include "solvers/heat/balance/enthalpy.hpp"

#include <numbers>

#include "solvers/averaging/tiled_values.hpp"

namespace quench::heat {

namespace {

// The integral of a formula of T from one temperature to another, by Gauss's rule on some panels.
Expr integral_over_temperature(const Expr& formula, const Expr& from, const Expr& to) {
  constexpr int kPanels = 16;
  Expr sum = 0;
  for (int panel = 0; panel < kPanels; ++panel) {
    for (const double node : {1 - std::numbers::inv_sqrt3, 1 + std::numbers::inv_sqrt3})
      sum = sum + with(formula, kTemperature, from + (panel + node / 2) / kPanels * (to - from));
  }
  return select(to - from, sum * (to - from) / (2 * kPanels), 0);
}

// The heat that a placed capacity takes up between two temperatures.
Expr sensible_heat(const CellCoordinates& cells, const Model& model, const Expr& capacity,
                   const Expr& from, const Expr& to) {
  if (!model.melting || !uses(capacity, kLiquidFraction)) {
    return uses(capacity, kTemperature) ? integral_over_temperature(capacity, from, to)
                                        : capacity * (to - from);
  }
  // The capacity has a kink or a jump at either end of the melting range.
  const Expr solidus = cells.at_centre(model.melting->solidus.value.re);
  const Expr liquidus = cells.at_centre(model.melting->liquidus.value.re);
  const Expr melted = (Expr::variable(kTemperature) - solidus) / (liquidus - solidus);
  return integral_over_temperature(with(capacity, kLiquidFraction, 0), min(from, solidus),
                                   min(to, solidus)) +
         integral_over_temperature(with(capacity, kLiquidFraction, melted),
                                   clamp(from, solidus, liquidus), clamp(to, solidus, liquidus)) +
         integral_over_temperature(with(capacity, kLiquidFraction, 1), max(from, liquidus),
                                   max(to, liquidus));
}

}  // namespace

Expr capacity_for_theta(const Model& model) {
  return model.capacity_table ? model.capacity_table->base() : model.capacity.value.re;
}

Expr heat_content(const CellCoordinates& cells, const Model& model, const Expr& base) {
  const Expr temperature = Expr::variable(kTemperature);
  const Expr capacity = cells.at_centre(capacity_for_theta(model));
  const Expr latent = model.melting ? cells.at_centre(model.melting->latent_heat.value.re) *
                                          Expr::variable(kLiquidFraction)
                                    : 0;
  if (model.capacity_table) {
    const CapacityTable::InCell table =
        model.capacity_table->in_cell(0, [&](const Expr& share) { return cells.at_centre(share); });
    return latent + capacity * (table.theta(temperature) - table.theta(base));
  }
  if (!uses(capacity, kPeakTemperature))
    return latent + sensible_heat(cells, model, capacity, base, temperature);
  // The cell has warmed to its peak with T_peak = T, and has then cooled with T_peak fixed.
  const Expr peak = Expr::variable(kPeakTemperature);
  return latent +
         sensible_heat(cells, model, with(capacity, kPeakTemperature, temperature), base, peak) +
         sensible_heat(cells, model, capacity, peak, temperature);
}

Enthalpy::Enthalpy(const CellCoordinates& cells, const Model& model, const Expr& reference,
                   CoefficientCache& cache)
    : melts_(model.melting), reference_(reference), rounding_(4 * epsilon(cache.precision())) {
  const auto placed = [&](const Expr& share) { return cells.at_centre(share); };
  if (model.capacity_table) table_ = model.capacity_table->in_cell(reference.constant(), placed);
  if (melts_) {
    constexpr double kNarrowest = 1e-30;
    const Expr solidus = placed(model.melting->solidus.value.re);
    const Expr liquidus = placed(model.melting->liquidus.value.re);
    const Expr range = table_ ? theta_of(liquidus - reference) - theta_of(solidus - reference)
                              : liquidus - solidus;
    Expr capacity = with(placed(capacity_for_theta(model)), kLiquidFraction, 0.5);
    for (const VariableId field : {kTemperature, kPeakTemperature})
      capacity = with(capacity, field, solidus + (liquidus - solidus) / 2);
    // A capacity of 0 is allowed outside the solid.
    const Expr latent =
        select(less(0, capacity), placed(model.melting->latent_heat.value.re) / capacity, 0);
    solidus_ = cached_with_tiles(theta_of(solidus - reference), cache);
    range_ = cached_with_tiles(range, cache);
    latent_ = model.has_latent_heat() ? cached_with_tiles(latent, cache) : 0;
    inverse_width_ = cached_with_tiles(1 / max(range + latent, kNarrowest), cache);
    middle_capacity_ = capacity;
  }
  if (!model.capacity_table) return;
  table_ = model.capacity_table->in_cell(reference.constant(), [&](const Expr& share) {
    return cache.stored(placed(share), cache.precision());
  });
}

Expr Enthalpy::liquid_fraction(const Expr& u) const {
  return melts_ ? clamp((u - solidus_) * inverse_width_, 0, 1) : 0;
}

Expr Enthalpy::temperature(const Expr& u) const {
  return table_ ? table_->temperature(theta_at(u)) : theta_at(u);
}

Expr Enthalpy::steepest(const Expr& u) const {
  return table_ ? max(table_->slope(theta_at(u)), 1) : 1;
}

Expr Enthalpy::theta_at(const Expr& u) const {
  if (latent_.is(0)) return u;
  return fma(liquid_fraction(u), range_, min(u, solidus_)) +
         max(u - (solidus_ + range_ + latent_), 0);
}

Expr Enthalpy::liquid_at(const Expr& temperature, const Expr& liquid) const {
  const Expr above = theta_of(temperature) - solidus_;
  const Expr implied = select(range_, clamp(above / range_, 0, 1), less(0, above));
  const Expr agrees =
      Expr::apply(Op::kLessEqual, abs(above - liquid * range_),
                  (table_ ? 64 : 1) * rounding_ * (abs(temperature) + abs(reference_)));
  return select(agrees, liquid, implied);
}

Expr Enthalpy::encode(const Expr& temperature, const Expr& liquid) const {
  return theta_of(temperature) + latent_ * liquid_at(temperature, liquid);
}

Expr Enthalpy::capacity(const Expr& u, const Expr& sensible) const {
  if (latent_.is(0)) return sensible;
  const Expr liquid = liquid_fraction(u);
  return select(less(0, liquid) * less(liquid, 1),
                (sensible * range_ + middle_capacity_ * latent_) * inverse_width_, sensible);
}

}  // namespace quench::heat

// What a stepper holds in place of the temperature:
//
//   u = T - reference + liquid_fraction * latent_heat / c,
//
// with c the capacity half-way through melting. It rises steadily with the heat taken up, also
// while T stands still. The reference keeps the digits that single precision would spend on it.
#pragma once

#include "solvers/exec/coefficient_cache.hpp"
#include "solvers/heat/temperature_formulas.hpp"

namespace quench::heat {

// Its temperatures are less the reference.
class Enthalpy {
 public:
  Enthalpy(const CellCoordinates& cells, const Model& model, double reference,
           CoefficientCache& cache);

  [[nodiscard]] formula::Expr temperature(const formula::Expr& u) const;
  [[nodiscard]] formula::Expr liquid_fraction(const formula::Expr& u) const;

  // `liquid` is kept if it agrees with the temperature, which cannot tell it at a melting point.
  [[nodiscard]] formula::Expr liquid_at(const formula::Expr& temperature,
                                        const formula::Expr& liquid) const;
  [[nodiscard]] formula::Expr encode(const formula::Expr& temperature,
                                     const formula::Expr& liquid) const;

  // The heat taken up for each unit of u, given a capacity that varies with the state.
  [[nodiscard]] formula::Expr capacity(const formula::Expr& u, const formula::Expr& sensible) const;

 private:
  bool melts_;
  double reference_;
  double rounding_;
  formula::Expr solidus_;
  formula::Expr range_;
  formula::Expr latent_;  // the latent heat in units of u
  formula::Expr inverse_width_;
  formula::Expr middle_capacity_;
};

}  // namespace quench::heat

// The enthalpy method for melting. In place of the temperature, a stepper advances
//
//   u = T - reference + liquid_fraction * latent_heat / c,
//
// where c is the capacity half-way through melting. u rises steadily with the heat taken up, even
// while T stands still. Subtracting the reference saves digits in single precision.
#pragma once

#include "solvers/exec/coefficient_cache.hpp"
#include "solvers/heat/model.hpp"

namespace quench::heat {

// All temperatures here are relative to the reference.
class Enthalpy {
 public:
  Enthalpy(const CellCoordinates& cells, const Model& model, double reference,
           CoefficientCache& cache);

  [[nodiscard]] Expr temperature(const Expr& u) const;
  [[nodiscard]] Expr liquid_fraction(const Expr& u) const;

  // The liquid fraction at a temperature. At a sharp melting point the temperature does not
  // determine it, so `liquid` is kept wherever the two agree.
  [[nodiscard]] Expr liquid_at(const Expr& temperature, const Expr& liquid) const;
  // The u of a temperature and a liquid fraction.
  [[nodiscard]] Expr encode(const Expr& temperature, const Expr& liquid) const;

  // The heat taken up for each unit of u, given a capacity that varies with the state.
  [[nodiscard]] Expr capacity(const Expr& u, const Expr& sensible) const;

 private:
  bool melts_;
  double reference_;
  double rounding_;
  Expr solidus_;
  Expr range_;
  Expr latent_;  // the latent heat in units of u
  Expr inverse_width_;
  Expr middle_capacity_;
};

}  // namespace quench::heat

// The enthalpy method. In place of the temperature, a stepper advances
//
//   u = theta(T) + liquid_fraction * latent_heat / c,
//
// where c is the capacity half-way through melting. u rises steadily with the heat taken up, even
// while T stands still. theta is T - reference, which saves digits in single precision, unless the
// model has a CapacityTable.
#pragma once

#include "solvers/exec/coefficient_cache.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::heat {

// Converts between u and the deck's fields in one cell. All temperatures are relative to the
// reference.
class Enthalpy {
 public:
  Enthalpy(const CellCoordinates& cells, const Model& model, const Expr& reference,
           CoefficientCache& cache);

  [[nodiscard]] Expr temperature(const Expr& u) const;
  [[nodiscard]] Expr liquid_fraction(const Expr& u) const;
  // A bound on dT/du, which also holds once a peak or the melting is over.
  [[nodiscard]] Expr steepest(const Expr& u) const;

  // The liquid fraction at a temperature. At a sharp melting point the temperature does not
  // determine it, so `liquid` is kept wherever the two agree.
  [[nodiscard]] Expr liquid_at(const Expr& temperature, const Expr& liquid) const;
  // The u of a temperature and a liquid fraction.
  [[nodiscard]] Expr encode(const Expr& temperature, const Expr& liquid) const;

  // The heat taken up for each unit of u, given a capacity that varies with the state.
  [[nodiscard]] Expr capacity(const Expr& u, const Expr& sensible) const;

 private:
  [[nodiscard]] Expr theta_of(const Expr& temperature) const {
    return table_ ? table_->theta(temperature) : temperature;
  }
  [[nodiscard]] Expr theta_at(const Expr& u) const;

  bool melts_;
  Expr reference_;
  double rounding_;
  std::optional<CapacityTable::InCell> table_;
  Expr solidus_;  // this and the range are in units of theta
  Expr range_;
  Expr latent_;  // the latent heat in units of u
  Expr inverse_width_;
  Expr middle_capacity_;
};

// The capacity for each unit of theta, which is the deck's unless there is a CapacityTable.
Expr capacity_for_theta(const Model& model);

// A cell's heat above that of the solid at the temperature `base`, per volume, as a placed formula
// of the deck's fields.
Expr heat_content(const CellCoordinates& cells, const Model& model, const Expr& base);

}  // namespace quench::heat

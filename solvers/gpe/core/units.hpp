// The units in which a condensate's solver works. They are 1 unless the deck's own values would
// leave the range of single precision; see solvers/gpe/inner_units.hpp. Lengths and times always
// keep the deck's units.
#pragma once

#include "solvers/stage/stage.hpp"

namespace quench::gpe {

struct Units {
  double energy = 1;  // of one atom. It also measures hbar and the masses.
  double psi = 1;

  // The unit of a density, and so of a norm.
  [[nodiscard]] double density() const { return psi * psi; }
  [[nodiscard]] double total_energy() const { return energy * density(); }

  // A row of the solver's, in the deck's units.
  [[nodiscard]] DiagnosticsRow for_user(DiagnosticsRow row) const {
    for (auto& [name, value] : row) {
      if (name.starts_with("norm") || name == "density_max") value *= density();
      if (name.starts_with("energy") || name == "angular_momentum") value *= total_energy();
      if (name == "chemical_potential") value *= energy;
    }
    return row;
  }
};

}  // namespace quench::gpe

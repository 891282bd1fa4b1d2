#pragma once

namespace quench::gpe {

// The energy along the circle psi cos(angle) + p sin(angle), less that of psi, where p has the norm
// of psi and Re<psi, p> = 0. With s and c the sine and cosine, b = Re(conj(psi) p) and
// d = |p|^2 - |psi|^2, it is exactly
//
//   2 s c slope + s^2 stiffness + 2 s^2 c^2 gbb + 2 s^3 c gbd + s^4 gdd / 2.
//
// No term is a difference of energies, so the minimum stays sharp however small the step.
struct EnergyOnCircle {
  double slope;      // Re<p, H psi>; must be negative
  double stiffness;  // <p, H p> - <psi, H psi>, with H at the density of psi
  double gbb;        // these three are integrals of g times the two factors
  double gbd;
  double gdd;

  [[nodiscard]] double at(double angle) const;
  [[nodiscard]] double derivative(double angle) const;

  // The nearest, not the lowest: beyond it may lie a collapse.
  [[nodiscard]] double first_minimum() const;
};

}  // namespace quench::gpe

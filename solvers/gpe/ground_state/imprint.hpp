// Gives a smooth cloud the structure of a guess at a ground state: vortices, or a pattern of
// density. All of this is collective.
#pragma once

#include <complex>
#include <span>

#include "solvers/fields/domain.hpp"

namespace quench::gpe {

using Vector = std::array<double, kAxes>;

// The centre of a density, and its standard deviation along each axis.
struct Moments {
  Vector centre{};
  Vector width{};
};
// The moments of the fields' total density, which are all 0 if it is.
Moments moments_of(Domain& domain, std::span<Field* const> psi);

// Adds a vortex along z at each position x + i y. Their charge has the sign of `sense`.
void imprint_vortices(Domain& domain, std::span<const std::complex<double>> positions, double core,
                      double sense, Field& psi);

// The factor exp(sum of the waves + shell min(s^2, 4) + i (momentum . d + phase)). Here d is
// measured from the centre, and s^2 is the mean of (d / width)^2 over the axes.
struct Pattern {
  struct Wave {  // height cos(k . d + shift)
    double height = 0;
    Vector k{};
    double shift = 0;
  };

  Moments about;
  std::array<Wave, 3> waves{};
  double shell = 0;
  Vector momentum{};
  double phase = 0;
};
void imprint_pattern(Domain& domain, const Pattern& pattern, Field& psi);

}  // namespace quench::gpe

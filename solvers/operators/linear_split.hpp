// A rate as L u + sum_j P_j g_j, where L and the P_j are polynomials in the derivatives, with
// constant coefficients, and the g_j are whatever is left.
#pragma once

#include <complex>
#include <map>
#include <string>

#include "solvers/mesh/grid.hpp"

namespace quench {

// The powers of dx, dy, dz and the Laplacian.
using Monomial = std::array<int, kAxes + 1>;
using Polynomial = std::map<Monomial, std::complex<double>>;

// What it multiplies a Fourier mode by. The indices count modes.
formula::Value symbol_of(const Polynomial& polynomial, const Grid& grid);

struct LinearSplit {
  struct Term {
    Polynomial outer;
    formula::Value inner;
  };

  // The rate reads the state's fields, and is complex if its own field is.
  LinearSplit(const formula::Value& rate, int field);

  // "u: exactly -u - 2 laplacian(u); to fourth order dx(f(u, v))"
  [[nodiscard]] std::string describe(std::span<const std::string> names, int field) const;

  Polynomial linear;
  std::vector<Term> rest;  // no two have the same polynomial
};

}  // namespace quench

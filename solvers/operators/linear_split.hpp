// Splits a rate for an exponential integrator, as L u + sum_j P_j g_j. L and the P_j are
// polynomials in the derivatives with constant coefficients, and the g_j are whatever is left.
#pragma once

#include <complex>
#include <map>
#include <string>

#include "solvers/mesh/grid.hpp"

namespace quench {

// The powers of dx, dy, dz and the Laplacian.
using Monomial = std::array<int, kAxes + 1>;
using Polynomial = std::map<Monomial, std::complex<double>>;

// The polynomial's Fourier symbol: the factor by which it multiplies the mode at the point's
// indices.
Value symbol_of(const Polynomial& polynomial, const Grid& grid);
// The symbol at one wave vector.
std::complex<double> symbol_at(const Polynomial& polynomial, const std::array<double, kAxes>& k);

struct LinearSplit {
  struct Term {
    Polynomial outer;
    Value inner;
  };

  // The rate reads the state's fields, and is complex if its own field is.
  LinearSplit(const Value& rate, int field);

  // A line for the user, such as "u: linear part, taken exactly: -u; rest, to fourth order:
  // dx(f(u))".
  [[nodiscard]] std::string describe(std::span<const std::string> names, int field) const;

  // The sum of the P_j g_j, with operators for the polynomials.
  [[nodiscard]] Value rest_as_formula(int dimensions) const;
  // Whether every term stands under a derivative, so that a periodic box keeps the field's
  // integral.
  [[nodiscard]] bool is_divergence() const;

  Polynomial linear;
  std::vector<Term> rest;  // no two have the same polynomial
};

}  // namespace quench

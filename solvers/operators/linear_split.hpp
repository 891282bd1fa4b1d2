// Splits a rate for an exponential integrator, as L u + sum_j P_j g_j. L and the P_j are
// polynomials in the derivatives and Fourier multipliers, with constant coefficients, and the g_j
// are whatever is left.
#pragma once

#include <complex>
#include <map>
#include <set>
#include <string>

#include "solvers/operators/coefficient.hpp"
#include "solvers/operators/wave_vector.hpp"

namespace quench {

// The symbol of a fourier() that does not depend on time.
struct Multiplier {
  int number;  // counts the symbols of one rate, which gives them the same order on every rank
  Value symbol;

  auto operator<=>(const Multiplier& other) const { return number <=> other.number; }
  bool operator==(const Multiplier& other) const { return number == other.number; }
};

struct Monomial {
  std::array<int, kAxes + 1> powers{};  // of dx, dy, dz and the Laplacian
  std::multiset<Multiplier> multipliers{};

  auto operator<=>(const Monomial&) const = default;
};
using Polynomial = std::map<Monomial, Coefficient>;

// The polynomial's symbol: the factor by which it multiplies a mode.
Value symbol_of(const Polynomial& polynomial, const WaveVector& wave);
// The symbol at given wavenumbers. Its parts are numbers.
Value symbol_at(const Polynomial& polynomial, const std::array<double, kAxes>& k);
// The axes along which the polynomial tells a wave from its mirror image.
AxisSet uneven_axes(const Polynomial& polynomial);

// What a split must know of the walls. There, an operator takes its whole argument for one series.
struct SeriesWalls {
  bool exist = false;
  std::set<int> held_fields{};
};

struct LinearSplit {
  struct Term {
    Polynomial outer;
    Value inner;
  };

  // `rate` reads the state's fields, and is complex if its own field is.
  LinearSplit(const Value& rate, int field, int dimensions, const SeriesWalls& walls = {});

  // Keeps only what a cosine or sine series along `walls` can take: the linear terms that are even
  // along them. All the others become one term of the rest, without a polynomial.
  void confine_to_walls(AxisSet walls, const Value& field);

  // A line for the user, such as "u: linear part, taken exactly: -u; rest, to fourth order:
  // dx(f(u))".
  [[nodiscard]] std::string describe(std::span<const std::string> names, int field) const;

  // The sum of the P_j g_j, with operators for the polynomials.
  [[nodiscard]] Value rest_as_formula() const;
  // Whether every term stands under a derivative, so that a periodic box keeps the field's
  // integral.
  [[nodiscard]] bool is_divergence() const;

  Polynomial linear;
  std::vector<Term> rest;  // without walls, no two have the same polynomial

 private:
  int dimensions_;
};

}  // namespace quench

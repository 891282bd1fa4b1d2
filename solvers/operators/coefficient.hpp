// A complex constant of a rate. If a parameter is scanned, each member of a batch has its own.
#pragma once

#include <complex>
#include <vector>

#include "kernels/formula/value.hpp"
#include "solvers/stage/variants.hpp"

namespace quench {

class Coefficient {
 public:
  using Complex = std::complex<double>;

  // NOLINTNEXTLINE(google-explicit-constructor): a number is a coefficient
  Coefficient(double re = 0, double im = 0) : values_{{re, im}} {}
  // The formula must be one that is_number().
  static Coefficient of(const Expr& number);

  // A formula whose parts are numbers. It is real if all the values are.
  [[nodiscard]] Value value() const;
  [[nodiscard]] Complex of_member(std::size_t member) const {
    return values_[values_.size() > 1 ? member : 0];
  }
  [[nodiscard]] bool is_ever_zero() const;

  bool operator==(const Coefficient&) const = default;
  friend Coefficient operator+(const Coefficient& a, const Coefficient& b);
  friend Coefficient operator*(const Coefficient& a, const Coefficient& b);
  friend Coefficient operator/(const Coefficient& a, const Coefficient& b);

 private:
  template <class Operation>
  static Coefficient combined(const Coefficient& a, const Coefficient& b, Operation operation);

  std::vector<Complex> values_;  // by member, or only one if they are equal
};

}  // namespace quench

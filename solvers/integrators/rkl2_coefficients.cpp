#include "solvers/integrators/rkl2_coefficients.hpp"

#include <algorithm>

namespace quench {
namespace {

double b(int stage) {
  const double j = std::max(stage, 2);
  return (j * j + j - 2) / (2 * j * (j + 1));
}

}  // namespace

Rkl2Coefficients Rkl2Coefficients::stable_for(double stiff_step) {
  Rkl2Coefficients scheme(3);
  while (scheme.reach() < stiff_step) scheme.stages_ += 2;
  return scheme;
}

Rkl2Coefficients::Weights Rkl2Coefficients::of_stage(int j) const {
  const double previous = (2.0 * j - 1) / j * b(j) / b(j - 1);
  const double rate = previous * 2 / reach();
  return {previous, -(j - 1.0) / j * b(j) / b(j - 2), rate, -(1 - b(j - 1)) * rate,
          j == 2 ? first() : Rkl2Coefficients(j - 1).reach() / reach()};
}

}  // namespace quench

// The interpolation of a condensate's variables, for probes and slices.
#include <cmath>

#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/core/stepper.hpp"

namespace quench::gpe {
namespace {

constexpr double kRounding = 1e-9;  // in cells

// psi is odd about a wall, and the density is even.
enum Parity : std::uint8_t { kOdd, kEven };

Interpolation::Weights lagrange_weights(double index, Index n, Boundary boundary) {
  Interpolation::Weights weights;
  const double middle = static_cast<double>(n - 1) / 2;
  const bool on_a_face = std::fabs(index - middle) > middle + 0.5 - kRounding;
  if (boundary == Boundary::kWall && on_a_face) return weights;  // every variable is 0 there
  for (const auto& [point, weight, mirrored] :
       lagrange_nodes(index, Interpolation::kNodes, n, boundary)) {
    weights[point][kOdd] += mirrored != 0 ? -weight : weight;
    weights[point][kEven] += weight;
  }
  return weights;
}

Expr weight(Parity parity) {
  return Interpolation::weight(0, parity) * Interpolation::weight(1, parity) *
         Interpolation::weight(2, parity);
}

}  // namespace

Interpolation GpeStepper::interpolation() {
  std::vector<Expr> terms;
  for (const Value& psi : loads(kPsi, hamiltonian_.components())) {
    terms.insert(terms.end(),
                 {weight(kOdd) * psi.re, weight(kOdd) * psi.im, weight(kEven) * abs_squared(psi)});
  }
  return {[points = stage_.grid.points, boundaries = stage_.boundaries](int axis, double index) {
            return lagrange_weights(index, points[axis], boundaries[axis]);
          },
          terms,
          [units = hamiltonian_.model.units](std::span<const Expr> sums) {
            // A cubic may undershoot, but a density must not be negative.
            Variables variables(sums.begin(), sums.end());
            for (std::size_t i = kDensity; i < variables.size(); i += kVariableKinds)
              variables[i] = select(less(sums[i], 0), 0, sums[i]);
            return variables_for_user(variables, units);
          }};
}

}  // namespace quench::gpe

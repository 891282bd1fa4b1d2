#include "solvers/gpe/interpolation.hpp"

#include <cmath>

#include "solvers/gpe/arguments.hpp"
#include "solvers/gpe/model.hpp"

namespace quench::gpe {
namespace {

constexpr double kRounding = 1e-9;  // of a cell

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

formula::Expr weight(Parity parity) {
  return Interpolation::weight(0, parity) * Interpolation::weight(1, parity) *
         Interpolation::weight(2, parity);
}

}  // namespace

Interpolation cubic_interpolation(const Grid& grid, const Boundaries& boundaries, int components) {
  std::vector<formula::Expr> terms;
  for (const formula::Value& psi : loads(kPsi, components)) {
    terms.insert(terms.end(),
                 {weight(kOdd) * psi.re, weight(kOdd) * psi.im, weight(kEven) * abs_squared(psi)});
  }
  return {[points = grid.points, boundaries](int axis, double index) {
            return lagrange_weights(index, points[axis], boundaries[axis]);
          },
          terms,
          [](std::span<const formula::Expr> sums) {
            Variables variables(sums.begin(), sums.end());
            for (std::size_t i = kDensity; i < variables.size(); i += kVariableKinds)
              variables[i] = select(less(sums[i], 0), 0, sums[i]);
            return variables;
          }};
}

}  // namespace quench::gpe

#include "solvers/gpe/ground_state/flat_curvature.hpp"

#include <algorithm>

#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/core/diagnostics.hpp"

namespace quench::gpe {
namespace {

// The share of the norm in the outer wavenumbers of those axes along which H is uniform.
double tail_along_free_axes(Domain& domain, const Hamiltonian& hamiltonian, const FieldSet& psi) {
  constexpr ResultName kInTail{"in_tail"};
  const Kinetic& kinetic = hamiltonian.kinetic;
  const Expr power = abs_squared(Value::carried());
  double largest = 0;
  for (const int axis : axes_in(uniform_axes(domain.grid(), hamiltonian.model))) {
    SpectralPipeline sweep(domain, "tail_along_axis");
    sweep.load({kPsi}).forward(axis, kinetic.basis(axis));
    sweep.reduce({sum_of(kNorm, power), sum_of(kInTail, kinetic.in_tail(axis) * power)}).end();
    double all = 0;
    double in_tail = 0;
    for (Field* field : psi) {
      const Results sums = sweep.run({kPsi, field}).results();
      all += sums[kNorm];
      in_tail += sums[kInTail];
    }
    largest = std::max(largest, in_tail / all);
  }
  return largest;
}

}  // namespace

AxisSet uniform_axes(const Grid& grid, const Model& model) {
  const std::vector<Expr> uniform_densities(model.components(), kMu);
  AxisSet uniform = grid.long_axes();
  for (const Formula& formula : model.coefficients())
    uniform &= ~at_densities(formula.value.re + formula.value.im, uniform_densities).uses().axes;
  return uniform;
}

// A grid that barely resolves a soliton pins it to its points, with a curvature of up to about 50
// times the tail.
double flat_curvature(Domain& domain, const Hamiltonian& hamiltonian, const FieldSet& psi,
                      double residual) {
  constexpr double kLeast = 1e-6;
  const double tail = std::min(tail_along_free_axes(domain, hamiltonian, psi), kResolvedTail);
  return std::max({kLeast, 10 * residual, 100 * epsilon(domain.precision()), 100 * tail});
}

}  // namespace quench::gpe

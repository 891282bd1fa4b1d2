#include "solvers/gpe/ground_state/convexity.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "solvers/gpe/core/arguments.hpp"

namespace quench::gpe {
namespace {

constexpr ScalarArg kPhaseCosine{"phase_cosine"};
constexpr ScalarArg kPhaseSine{"phase_sine"};
constexpr ResultName kMeanReal{"mean_real"};
constexpr ResultName kMeanImaginary{"mean_imaginary"};
constexpr ResultName kHighestDensity{"highest_density"};
constexpr ResultName kLeastAmplitude{"least_amplitude"};

// Whether the matrix is constant and positive semidefinite, by Gaussian elimination.
bool repels(const FormulaMatrix& matrix) {
  std::vector<std::vector<double>> g;
  for (const std::vector<Formula>& row : matrix) {
    g.emplace_back();
    for (const Formula& entry : row) {
      if (!real(entry).is_constant()) return false;
      g.back().push_back(real(entry).constant());
    }
  }
  for (std::size_t pivot = 0; pivot < g.size(); ++pivot) {
    if (g[pivot][pivot] < 0) return false;
    for (std::size_t a = pivot + 1; a < g.size(); ++a) {
      if (g[a][pivot] == 0) continue;
      if (g[pivot][pivot] == 0) return false;
      for (std::size_t b = pivot + 1; b < g.size(); ++b)
        g[a][b] -= g[a][pivot] / g[pivot][pivot] * g[pivot][b];
    }
  }
  return true;
}

// The least of Re(psi exp(-i phase)) where the local energy is below mu. Each region between nodes
// has such points, and so has any well that holds a lower state. Elsewhere psi decays, and its sign
// is rounding. Walls bring psi to 0 by themselves, so their lowest mode is divided out.
KernelSpec node_test(const Hamiltonian& hamiltonian) {
  const Kinetic& kinetic = hamiltonian.kinetic;
  const Values psi = loads(kPsi, hamiltonian.components());
  Expr walls = 1;
  for (const int axis : kinetic.axes()) {
    if (kinetic.basis(axis) == Basis::kSine)
      walls = walls * Expr::apply(Op::kSinPi, (Expr::index(axis) + 0.5) / kinetic.points(axis));
  }
  KernelSpec spec{.name = "node_test", .cache = &hamiltonian.cache};
  for (int a = 0; a < hamiltonian.components(); ++a) {
    const Expr energy =
        hamiltonian.local.mean_field(a, densities(psi)) + hamiltonian.local.coupling(a, a).re;
    const Expr amplitude = real_dot(Value(kPhaseCosine[a], kPhaseSine[a]), psi[a]) / walls;
    spec.reductions.insert(
        spec.reductions.end(),
        {sum_of(kMeanReal[a], psi[a].re), sum_of(kMeanImaginary[a], psi[a].im),
         max_of(kHighestDensity[a], abs_squared(psi[a])),
         min_of(kLeastAmplitude[a],
                select(less(energy, kMu[a]), amplitude, std::numeric_limits<double>::infinity()))});
  }
  return spec;
}

}  // namespace

bool is_convex(const Model& model) {
  const auto is_zero = [](const Formula& formula) { return formula.value.is(0); };
  return is_zero(model.rotation) && std::ranges::all_of(model.frame_velocity, is_zero) &&
         is_zero(model.extra_energy) && !model.has_long_range() && !model.mixes() &&
         repels(model.g);
}

NodeTest::NodeTest(Domain& domain, const Hamiltonian& hamiltonian)
    : kernel_(domain, node_test(hamiltonian)) {}

bool NodeTest::is_nodeless(const FieldSet& psi, std::span<const double> mu, double residual) {
  // A smaller amplitude than this, relative to the peak, might not have shown in the residual.
  const double visible = std::clamp(1e3 * residual, 1e-5, 0.1);
  const auto count = static_cast<int>(psi.size());
  std::vector<double> cosines(count);
  std::vector<double> sines(count);
  const auto measure = [&] {
    return kernel_.run({{kPsi, psi}, {kMu, mu}, {kPhaseCosine, cosines}, {kPhaseSine, sines}})
        .results();
  };
  const Results means = measure();
  double peak = 0;
  for (int a = 0; a < count; ++a) {
    const double phase = std::atan2(means[kMeanImaginary[a]], means[kMeanReal[a]]);
    cosines[a] = std::cos(phase);
    sines[a] = std::sin(phase);
    peak = std::max(peak, std::sqrt(means[kHighestDensity[a]]));
  }
  const Results amplitudes = measure();
  for (int a = 0; a < count; ++a) {
    if (!(amplitudes[kLeastAmplitude[a]] > visible * peak)) return false;
  }
  return true;
}

}  // namespace quench::gpe

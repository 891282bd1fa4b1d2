#include "solvers/gpe/ground_state/initial_guess.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "solvers/gpe/ground_state/envelope.hpp"
#include "solvers/gpe/ground_state/imprint.hpp"

namespace quench::gpe {
namespace {

// Imprints a sunflower pattern with about half the vortices of Feynman's rule for rigid rotation.
// `rotation` is the mass times the angular velocity, over hbar.
void imprint_sunflower(Domain& domain, double rotation, Field& psi) {
  constexpr double kMostVortices = 1000;
  constexpr double kGoldenAngle = 2 * std::numbers::pi / (std::numbers::phi * std::numbers::phi);
  const auto [centre, width] = moments_of(domain, FieldSet{&psi});
  const double radius2 = 3 * (width[0] * width[0] + width[1] * width[1]);
  const int count = static_cast<int>(std::min(std::fabs(rotation) * radius2 / 2, kMostVortices));
  if (count == 0) return;
  std::vector<std::complex<double>> positions(count, {centre[0], centre[1]});
  for (int i = 0; i < count; ++i)
    positions[i] += std::polar(0.7 * std::sqrt(radius2 * (i + 0.5) / count), i * kGoldenAngle + 1);
  imprint_vortices(domain, positions, std::sqrt(radius2 / (32.0 * count)), rotation, psi);
}

}  // namespace

void make_initial_guess(Domain& domain, const Stage& stage, const Model& model,
                        const FieldSet& psi) {
  Hamiltonian hamiltonian(stage, model, domain);
  Diagnostics diagnostics(domain, hamiltonian, spectral_kinetic(domain, hamiltonian));
  hamiltonian.fill(domain);
  make_initial_guess(domain, hamiltonian, diagnostics, psi);
}

void make_initial_guess(Domain& domain, const Hamiltonian& hamiltonian, Diagnostics& diagnostics,
                        const FieldSet& psi) {
  const Model& model = hamiltonian.model;
  Envelopes(domain, hamiltonian, diagnostics, psi).set_lowest();
  const double rotation = real(model.rotation).constant();
  if (rotation == 0 || model.search.symmetry.has_winding) return;
  for (int a = 0; a < model.components(); ++a)
    imprint_sunflower(domain, model.mass[a] * rotation / model.hbar, *psi[a]);
}

}  // namespace quench::gpe

// The smooth clouds from which guesses at a ground state are made, and the choice among them.
#pragma once

#include <functional>
#include <limits>

#include "solvers/gpe/core/diagnostics.hpp"
#include "solvers/gpe/core/norms.hpp"

namespace quench::gpe {

// Whether an extra energy or a nonlocal term may bind a droplet that does not collapse.
inline bool may_bind(const Model& model) {
  return !model.extra_energy.value.is(0) || model.has_nonlocal();
}

// Whether attraction has shrunk the measured state to the scale of the grid.
inline bool has_collapsed(const DiagnosticsRow& row) {
  return row.at("spectral_tail") > kResolvedTail && interaction_energy(row) < 0;
}

// exp(-steepness (V - min V) - along s^2 - across r^2), where s and r are measured from the middle
// of the box, along the dipoles and across them.
struct Envelope {
  double steepness = 0;
  double along = 0;
  double across = 0;
  double bump = 0.1;
};

// Sets psi to an envelope with the model's norms. Its methods are collective, and take fields from
// the domain as Diagnostics does.
class Envelopes {
 public:
  // The Hamiltonian must have been filled.
  Envelopes(Domain& domain, const Hamiltonian& hamiltonian, Diagnostics& diagnostics, FieldSet psi);

  // The envelope with the least energy.
  void set_lowest();
  // The cloud that the trap would hold if all interactions repelled.
  void set_wide();
  // The Gaussian that its interactions bind best.
  void set_droplet();

 private:
  struct Energies {
    double kinetic;
    double potential;
    double local;  // this and the next are the interactions
    double long_range;
  };
  using Cost = std::function<double(const Energies&)>;
  struct Choice {
    Envelope envelope;
    bool is_unfit = true;
    double cost = std::numeric_limits<double>::infinity();
  };

  void set(const Envelope& envelope);
  // Updates `best`, and gives the cost above it, in kinetic energies.
  double consider(const Envelope& envelope, const Cost& cost, Choice& best);
  void consider_clouds(const Cost& cost, Choice& best);
  void consider_droplets(const Cost& cost, Choice& best);

  const Hamiltonian& hamiltonian_;
  const Grid& grid_;
  Diagnostics& diagnostics_;
  FieldSet psi_;
  Normalizer normalizer_;
  std::optional<GridKernel> setting_;
  std::vector<double> bottoms_;
  double deepest_ = 0;  // the largest range of any component's potential
};

}  // namespace quench::gpe

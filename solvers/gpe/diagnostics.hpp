#pragma once

#include <optional>

#include "solvers/gpe/hamiltonian.hpp"
#include "solvers/problem.hpp"

namespace quench::gpe {

// A state with more of its norm than this in the outer wavenumbers is not resolved.
constexpr double kResolvedTail = 1e-4;

// Norms, energies, angular momentum and spectral tail, all reduced on the device.
class Diagnostics {
 public:
  // The Hamiltonian must outlive it, and be filled before the first measurement.
  Diagnostics(Domain& domain, const Hamiltonian& hamiltonian);

  static std::vector<std::string> columns(int dimensions, int components);

  // Takes the dipoles' work fields from the domain. Then it takes one more field, unless the state
  // is a copy, which it spoils.
  Row measure(State state, const Clock& clock);

  // Both are about the last state that it measured.
  [[nodiscard]] bool reaches_open_face() const;  // of an isolated box
  [[nodiscard]] std::vector<Warning> warnings() const;

 private:
  // A pass, and the factor that turns its sums into integrals.
  struct Weighted {
    Pass pass;
    double weight;
  };
  // Integrals over all components.
  struct Motion {
    double kinetic = 0;
    double angular_momentum = 0;
    double drift = 0;
    double tail = 0;
  };

  void add_spectrum_passes();
  void add_momentum_passes(int axis);
  double dipolar_energy(const State& state, const Clock& clock);
  Motion measure_motion(State& state, const Clock& clock);

  Domain& domain_;
  const Hamiltonian& hamiltonian_;
  Pass local_;
  std::optional<Chain> dipolar_;
  std::vector<Weighted> momentum_;  // shares of L_z that the spectrum's first pass cannot give
  std::vector<Weighted> spectrum_;  // one axis after another: the four of Motion
  double tail_ = 0;
  double edge_ = 0;  // the density on the faces of an isolated box, over its peak
};

}  // namespace quench::gpe

#pragma once

#include <optional>

#include "solvers/domain/pass.hpp"
#include "solvers/gpe/hamiltonian.hpp"

namespace quench::gpe {

// A state with more of its norm than this in the outer wavenumbers is not resolved.
constexpr double kResolvedTail = 1e-4;

// Norm, energies, angular momentum and spectral tail, all reduced on the device.
class Diagnostics {
 public:
  Diagnostics(Domain& domain, const Hamiltonian& hamiltonian);

  static std::vector<std::string> columns(const Grid& grid);

  // Takes one more field from the domain unless the state is a copy, which it then spoils.
  Row measure(State state, const Clock& clock);

 private:
  // A pass, and the factor that turns its sums into integrals.
  struct Weighted {
    Pass pass;
    double weight;
  };

  void add_spectrum_passes();
  void add_momentum_passes(int axis);

  Domain& domain_;
  Hamiltonian hamiltonian_;
  Pass local_;
  std::vector<Weighted> momentum_;  // shares of L_z that the spectrum's first pass cannot give
  std::vector<Weighted> spectrum_;  // one axis after another: kinetic energy, L_z, tail
};

}  // namespace quench::gpe

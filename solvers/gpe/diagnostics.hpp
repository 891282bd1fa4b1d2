#pragma once

#include <optional>

#include "solvers/gpe/hamiltonian.hpp"
#include "solvers/problem/problem.hpp"

namespace quench::gpe {

// A state with more of its norm than this in the outer wavenumbers is not resolved.
constexpr double kResolvedTail = 1e-4;

// Integrals over all components.
struct KineticIntegrals {
  double kinetic = 0;
  double angular_momentum = 0;
  double drift = 0;
  std::optional<double> tail{};
};

// Takes derivatives as the stage's method does, so that the energy is the one that it conserves.
class KineticDiagnostics {
 public:
  virtual ~KineticDiagnostics() = default;
  virtual KineticIntegrals measure(State& state, const Clock& clock) = 0;
};

// Norms, energies, angular momentum and spectral tail, all reduced on the device.
class Diagnostics {
 public:
  // The Hamiltonian must outlive it, and be filled before the first measurement.
  Diagnostics(Domain& domain, const Hamiltonian& hamiltonian,
              std::unique_ptr<KineticDiagnostics> motion);

  static std::vector<std::string> columns(int dimensions, int components);

  // Takes the dipoles' work fields from the domain, and then what the meter takes.
  DiagnosticsRow measure(State state, const Clock& clock);

  // Both are about the last state that it measured.
  [[nodiscard]] bool reaches_open_face() const;  // of an isolated box
  [[nodiscard]] std::vector<Warning> warnings() const;

 private:
  double dipolar_energy(const State& state, const Clock& clock);

  Domain& domain_;
  const Hamiltonian& hamiltonian_;
  GridKernel local_;
  std::unique_ptr<KineticDiagnostics> motion_;
  std::optional<SpectralPipeline> dipolar_;
  double tail_ = 0;
  double edge_ = 0;  // the density on the faces of an isolated box, over its peak
};

}  // namespace quench::gpe

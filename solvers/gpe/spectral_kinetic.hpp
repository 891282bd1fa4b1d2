#pragma once

#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/gpe/diagnostics.hpp"

namespace quench::gpe {

// Takes one more field from the domain, unless the state is a copy, which it spoils.
class SpectralKineticDiagnostics final : public KineticDiagnostics {
 public:
  SpectralKineticDiagnostics(Domain& domain, const Hamiltonian& hamiltonian);

  KineticIntegrals measure(State& state, const Clock& clock) override;

 private:
  // A pass, and the factor that turns its sums into integrals.
  struct Weighted {
    SpectralPipeline sweep;
    double weight;
  };

  void add_spectrum_sweeps();
  void add_momentum_sweeps(int axis);

  Domain& domain_;
  const Hamiltonian& hamiltonian_;
  std::vector<Weighted> momentum_;  // shares of L_z that the spectrum's first pass cannot give
  std::vector<Weighted> spectrum_;  // one axis after another: the four of KineticIntegrals
};

}  // namespace quench::gpe

// A condensate's columns: norms, energies, angular momentum and spectral tail, all reduced on the
// device.
#pragma once

#include "solvers/gpe/core/hamiltonian.hpp"
#include "solvers/operators/spectral_tail.hpp"
#include "solvers/problem/stepper.hpp"

namespace quench::gpe {

// A state with more of its norm than this in the outer wavenumbers is not resolved.
constexpr double kResolvedTail = 1e-4;

// Only a deck with gpe.nonlocal has this column.
constexpr const char* kNonlocalColumn = "energy_nonlocal";

// The integrals that need derivatives, summed over the components.
struct KineticIntegrals {
  double kinetic = 0;
  double angular_momentum = 0;
  double drift = 0;                    // the energy -frame_velocity . p
  std::optional<SpectralTail> tail{};  // in the outer third of the modes, if the method is spectral
};

// Measures KineticIntegrals with the derivatives of the stage's method, so that the energy is the
// one that the method conserves.
class KineticDiagnostics {
 public:
  virtual ~KineticDiagnostics() = default;
  virtual ByMember<KineticIntegrals> measure(State& state, const Clock& clock) = 0;
};

// Derivatives by transforms. This spoils a state that is a copy, and otherwise takes one field from
// the domain.
std::unique_ptr<KineticDiagnostics> spectral_kinetic(Domain& domain,
                                                     const Hamiltonian& hamiltonian);

// The energy of all interactions, local or not.
double interaction_energy(const DiagnosticsRow& row);
// The energy of the dipolar and the nonlocal interactions.
double long_range_energy(const DiagnosticsRow& row);
// The size of a state's kinetic and interaction energies, which unlike the potential's have no
// arbitrary zero.
double inner_energy(const DiagnosticsRow& row);

class Diagnostics {
 public:
  // The Hamiltonian must outlive the diagnostics, and be filled before the first measurement.
  Diagnostics(Domain& domain, const Hamiltonian& hamiltonian,
              std::unique_ptr<KineticDiagnostics> kinetic);

  // Collective. Takes LongRange's work fields from the domain, and then those of `kinetic`.
  ByMember<DiagnosticsRow> measure_members(State state, const Clock& clock);
  DiagnosticsRow measure(State state, const Clock& clock) {
    return only(measure_members(std::move(state), clock));
  }

  // Whether the last measured state has a noticeable density on the faces of an isolated box.
  [[nodiscard]] bool reaches_open_face() const { return only(edges_) > kFaintEdge; }
  // The tails of the last measured state, if the method is spectral.
  [[nodiscard]] const ByMember<SpectralTail>& tails() const { return tails_; }

 private:
  static constexpr double kFaintEdge = 1e-4;

  struct LongRangeEnergies {
    double dipolar = 0;
    double nonlocal = 0;
  };
  // What has been measured of one member.
  struct Measured {
    MemberResults local;
    const KineticIntegrals& motion;
    LongRangeEnergies long_range;
  };

  // A member's row of diagnostics. Making it also stores the member's tail and its density at the
  // edge.
  DiagnosticsRow row_of(const Measured& measured, double rotation, const Clock& clock);

  Domain& domain_;
  const Hamiltonian& hamiltonian_;
  GridKernel local_;
  std::unique_ptr<KineticDiagnostics> kinetic_;
  std::optional<SpectralPipeline> long_range_;
  ByMember<SpectralTail> tails_;
  ByMember<double> edges_;  // the density on the faces of an isolated box, over its peak
};

}  // namespace quench::gpe

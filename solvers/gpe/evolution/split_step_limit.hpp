// The longest step that the split step can take from a state. There are four limits.
//
// - Resonance. Once dt (T + 2 g n) nears pi hbar for some mode, a step mistakes that mode for a
//   slow one, and it grows at a rate of up to g n / hbar. That does no harm while such modes are
//   empty, so a linear or brief run keeps its step until they begin to fill.
// - Wrapping. A potential acts only through its phase V dt / hbar, so a wall that is a multiple of
//   2 pi hbar / dt high lets everything through. Only the walls that the state can reach matter.
//   Likewise, components that exchange atoms seem resonant at such a detuning.
// - Loss that depends on the density is taken at a midpoint, which must not be far from the start.
// - The local split step must stay within its halo, on one rank as on many.
#pragma once

#include "solvers/exec/member_scalars.hpp"
#include "solvers/exec/spectral_pipeline.hpp"
#include "solvers/gpe/core/hamiltonian.hpp"
#include "solvers/integrators/time_integrator.hpp"
#include "solvers/stage/time_resolution.hpp"

namespace quench::gpe {

// The methods that take psi are collective. Psi may be open, which changes its densities little and
// the sizes of its modes hardly at all. Without a cutoff, they take one field from the domain.
class SplitStepLimit {
 public:
  // The arguments must outlive the limit.
  SplitStepLimit(Domain& domain, const Stage& stage, const Hamiltonian& hamiltonian);

  StepLimit measure(const FieldSet& psi, const Steps& next, double wanted);
  // Whether the next step is so long that the grid's fastest mode resonates.
  ByMember<bool> can_resonate(const FieldSet& psi, const Steps& next);
  // Whether the grid's fastest mode resonates at this step even in a vacuum.
  [[nodiscard]] bool is_beyond_kinetic_limit(double dt) const { return dt > resonant_dt(0); }

  RestartState restart_state();

  // A line for `quench check`, if the stage's dt may have to be divided.
  static std::optional<std::string> advice(const Stage& stage, const Model& model);

 private:
  static constexpr int kHalvings = 8;
  // The kinetic energy of the fastest atoms that count, over the mean.
  static constexpr double kKineticSpread = 10;
  // Bounds on the steps between two measurements of the limit.
  static constexpr double kShortestHorizon = 16;
  static constexpr double kUsualHorizon = 256;
  static constexpr double kLongestHorizon = 4096;
  static constexpr ResultName kLargest{"largest"};

  // The shares of the norm in the modes that resonate at a step, at half of it, and so on.
  struct Spectrum {
    std::array<double, kHalvings> resonant{};
    double kinetic = 0;  // the kinetic energy of a particle
  };

  static Clock later(const Clock& clock, double span) {
    return {clock.time + span, clock.stage_time + span};
  }
  [[nodiscard]] double resonant_dt(double strength) const;
  // The most that the terms other than V and T add to a particle's energy anywhere.
  ByMember<double> strengths(const FieldSet& psi, const Clock& clock);
  ByMember<Spectrum> spectra(const FieldSet& psi, double dt, std::span<const double> strengths);
  // The time for which steps of `dt` may go on before the limit is measured again.
  [[nodiscard]] double horizon_of(double dt, double strength) const;
  // The rate at which resonant modes grow, if a step of `wanted` is too long but may yet be taken
  // while those modes are empty.
  [[nodiscard]] std::optional<double> harmless_growth(double strength, double wanted,
                                                      double damping, double rotation) const;
  // Lengthens a limit to the step whose resonant modes are still empty.
  void relax(StepLimit& limit, const Spectrum& modes, double growth, double wanted) const;
  StepLimit resonance(const FieldSet& psi, const Steps& next, double wanted);
  StepLimit wrapping(const FieldSet& psi, const Steps& next, double wanted, double horizon);
  StepLimit saturation(const FieldSet& psi, const Steps& next, double wanted);
  // The largest rise of V beside the points at which V is below the energy or the density is above
  // the density that `reached` binds, or the largest detuning at them.
  ByMember<double> highest_walls(const FieldSet& psi, const Clock& clock, const Bindings& reached);

  Domain& domain_;
  const Stage& stage_;
  const Hamiltonian& hamiltonian_;
  const Model& model_ = hamiltonian_.model;
  std::vector<Expr> potentials_;
  std::vector<Expr> detunings_;
  TimeResolution time_;
  MemberScalars resonant_energies_;  // by halving
  MemberScalars reached_;            // an energy and a density

  std::optional<GridKernel> strength_;
  std::optional<GridKernel> loss_rate_;
  // The next kernels are made on first use, as most runs never need them.
  std::optional<SpectralPipeline> spectrum_;
  std::optional<GridKernel> local_energy_;
  std::optional<GridKernel> walls_;

  std::optional<double> highest_static_wall_;  // anywhere in the box
  // Each change of a split step's length leaves a small error, so fixed steps never grow again.
  double shortest_so_far_ = StepLimit::kNone;
};

}  // namespace quench::gpe

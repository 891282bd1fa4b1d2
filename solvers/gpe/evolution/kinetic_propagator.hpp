// The factor K of a split step, with the projector and the SPGPE's noise if there is a cutoff.
//
// Projecting after N would be of first order, and lose norm. So K instead changes the sign of the
// modes beyond the cutoff: what one half of N puts there, the next half takes back. The little that
// is left can grow at a rate of about g n, so SplitStep also projects the closed step now and then.
#pragma once

#include "solvers/gpe/core/hamiltonian.hpp"

namespace quench::gpe {

class KineticPropagator {
 public:
  // The number of the step, on which the noise is keyed.
  static constexpr ScalarArg kStep{"step"};
  // The sums that project() adds to a pipeline.
  static constexpr ResultName kPowerBeyondCutoff{"power_beyond_cutoff"};
  static constexpr ResultName kPower{"power"};

  struct SubstepInfo {
    Expr middle;     // the time from the clock's to the middle of the substep
    bool backwards;  // whether the substep takes the axes from last to first
    int step;        // the substep's step, counted from kStep
  };

  // Adds its factors to the Hamiltonian's cache. The duration is a multiple of kDt.
  KineticPropagator(Hamiltonian& hamiltonian, Grid grid, Expr duration);

  // Whether K ends on another axis than it starts on, so that the next K must go backwards.
  [[nodiscard]] bool alternates() const;
  [[nodiscard]] int first_axis(bool backwards) const;

  // start() appends all of K but its last sweep. finish() appends that, so that N can share it.
  void start(SpectralPipeline& pipeline, const SubstepInfo& substep) const;
  void finish(SpectralPipeline& pipeline, const SubstepInfo& substep) const;

  // Removes the modes beyond the cutoff.
  void project(SpectralPipeline& pipeline) const;

  // The factor of one axis is this base plus a remainder. The base is 1/n where single precision
  // cannot hold that: the rounded sum would move the norm the same way at every step.
  [[nodiscard]] double base(int axis) const;
  [[nodiscard]] const Values& factor_remainders(int axis) const { return factor_remainders_[axis]; }

 private:
  // One step of a pipeline. K is planned as a list of these, so that it can be cut in two.
  struct Move {
    SweepSpec::Step::Kind kind;
    int axis = 0;
    Values values{};
  };

  [[nodiscard]] Value evolution(const Expr& energy, double share) const;
  [[nodiscard]] Expr within_cutoff() const;
  [[nodiscard]] Value noise(int component, int step) const;
  [[nodiscard]] Values filtered(int step) const;
  [[nodiscard]] std::vector<Move> along(int axis) const;
  [[nodiscard]] std::vector<Move> through_modes(Values values) const;
  [[nodiscard]] std::vector<Move> moves(const SubstepInfo& substep) const;
  void append(SpectralPipeline& pipeline, std::span<const Move> moves) const;
  // Where the moves of the last sweep begin.
  static std::size_t last_sweep(std::span<const Move> moves);

  const Model& model_;
  const Kinetic& kinetic_;
  Grid grid_;
  Precision precision_;
  Expr duration_;
  std::array<Values, kAxes> factor_remainders_;  // with a cutoff, for half the rotation alone
};

}  // namespace quench::gpe

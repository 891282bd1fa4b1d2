// Follows the CFL limit of an explicit method through a stage, as the state and the time move it.
#pragma once

#include <optional>

#include "solvers/exec/grid_kernel.hpp"
#include "solvers/integrators/time_integrator.hpp"
#include "solvers/stage/integrals.hpp"
#include "solvers/stage/time_resolution.hpp"

namespace quench {

// Every method but restart_state() is collective.
class StabilityLimit {
 public:
  // `fastest_rate` comes from von_neumann.hpp, and reads `fields` as kState.
  StabilityLimit(Domain& domain, const Stage& stage, Expr fastest_rate, FieldSet fields);

  // The limit from now until its horizon, which is the nearer the faster the limit moves.
  StepLimit measure(const Steps& next, double wanted);
  // The longest stable step at one time. The call does not affect later ones of measure().
  ByMember<double> stable_dt(const Clock& clock);

  RestartState restart_state();

 private:
  struct Sample {
    double rate = 0;
    double size = 0;    // the largest magnitude in any field
    double spread = 0;  // the widest range of any field
  };

  // What the last measurement found for one member of a batch.
  struct History {
    Sample last;
    double variation = 0;  // how far the rate has lately moved from one sample to the next
  };

  ByMember<Sample> sample(const Clock& clock);
  [[nodiscard]] static double fastest_of(std::span<const Sample> samples);
  [[nodiscard]] double horizon(std::span<const Sample> now, double elapsed, double dt);
  // One member's horizon, given the time since its last sample.
  [[nodiscard]] double horizon_of(const Sample& now, const Sample& last, double& variation,
                                  double since, double dt) const;

  const Stage& stage_;
  Expr rate_;
  TimeResolution time_;
  FieldSet fields_;
  Integrals integrals_{stage_.grid};
  std::optional<GridKernel> kernel_;

  ByMember<History> histories_;
  double last_elapsed_ = -1;  // the time of the last sample, if there is one
};

// A line for `quench check`, if the rate is too fast for the stage's dt whatever the state.
std::optional<std::string> stability_advice(const Stage& stage, const Expr& fastest_rate);

}  // namespace quench

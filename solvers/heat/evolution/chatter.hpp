// Watches adaptive steps for chatter. A formula that jumps with T, as a thermostat does, may hold T
// on the jump. A step's error is then as large as its change, however short the step, so the
// tolerance is loosened while that lasts, and T ripples about the jump.
#pragma once

#include "solvers/heat/core/model.hpp"
#include "solvers/stage/restart_state.hpp"

namespace quench::heat {

// Whether any formula but the capacity jumps with the fields.
bool switches_with_state(const Model& model, const Stage& stage);

class Chatter {
 public:
  // The ripple that is tolerated at most, as a share of the span of T.
  static constexpr double kLoosestTolerance = 1e-3;

  Chatter(const Stage& stage, double tolerance) : stage_(stage), tolerance_(tolerance) {}

  // Counts a trial from the stage time `elapsed`. It is rough if its error is not small beside its
  // change, or if it has failed. Gives a line for the log when it first loosens the tolerance, and
  // throws a NumericalError if the loosest would still take too many steps.
  std::optional<std::string> note_trial(bool is_rough, double elapsed);

  // The factor by which the tolerance is loosened at present.
  [[nodiscard]] double looseness() const { return looseness_; }
  RestartState restart_state();

 private:
  const Stage& stage_;
  double tolerance_;
  double looseness_ = 1;
  // The trials are judged in batches.
  double batch_start_ = 0;
  int trials_ = 0;
  int rough_trials_ = 0;
  int hopeless_batches_ = 0;
  bool has_told_ = false;
};

}  // namespace quench::heat

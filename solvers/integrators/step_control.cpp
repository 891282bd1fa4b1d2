#include "solvers/integrators/step_control.hpp"

#include <fmt/format.h>

#include <utility>

namespace quench {

std::unique_ptr<StepControl> StepControl::make(const Inputs& inputs) {
  return inputs.stage.is_adaptive() ? make_adaptive_steps(inputs) : make_divided_steps(inputs);
}

int StepControl::copies(const Stage& stage) {
  // Noise would make two half steps differ from a whole one, so its steps have no trials.
  if (!stage.evolves() || stage.has_white_noise) return 0;
  if (stage.is_adaptive()) return 2;
  return stage.checks[Check::kDrift] ? 1 : 0;
}

std::string StepControl::way_to_shorter_steps() const {
  if (stage_.is_adaptive())
    return fmt::format("Use a smaller tolerance than {:g}", stage_.adaptive().tolerance);
  return fmt::format("Use a dt well below {:.3g}, or leave dt out", next().dt());
}

void StepControl::advance(Index steps) {
  const double stop = std::exchange(stop_, stage_.end());
  while (steps > 0 && position() < stop) {
    const Index taken = take_some(steps, stop);
    step_ += taken;
    steps -= taken;
    if (finished()) integrator_.close(next());
  }
}

Finding unstable_step_finding(double tail_gain, const StepControl& control) {
  return {
      Check::kSpectralTail, tail_gain,
      fmt::format("the steps have turned unstable: {:.2g} of the squared norm has gone into the "
                  "grid's shortest waves, and more points would make that worse. {}",
                  tail_gain, control.way_to_shorter_steps())};
}

}  // namespace quench

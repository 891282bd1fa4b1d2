// What the time loop knows of a stage in progress. Every method that works on a Domain is
// collective.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "solvers/base/errors.hpp"
#include "solvers/base/members.hpp"
#include "solvers/stage/interpolation.hpp"
#include "solvers/stage/restart_state.hpp"
#include "solvers/stage/state.hpp"

namespace quench {

// The column that a stationary solve drives down to its tolerance.
constexpr const char* kResidualColumn = "residual";

// The interface of a stepper for the outputs. No call of it changes the trajectory.
class Observable {
 public:
  virtual ~Observable() = default;

  // The present state. The result must be destroyed before the next call to the stepper.
  virtual State state() = 0;
  // The equation's own columns. May spoil the state's copies. Throws a NumericalError if the state
  // of any member is not finite.
  virtual ByMember<DiagnosticsRow> diagnose_members(State state) = 0;
  DiagnosticsRow diagnose(State state) { return only(diagnose_members(std::move(state))); }
  // The interpolation for probes and slices. It may refer to the stepper.
  virtual Interpolation interpolation() = 0;
};

// The start of the names in the checks' memory that pass on to the next stage.
constexpr std::string_view kLastingMemory = "lasting.";

class Stepper : public Observable {
 public:
  [[nodiscard]] virtual Index step() const = 0;
  [[nodiscard]] virtual bool finished() const = 0;
  // How far the stage has come: see Stage::end().
  [[nodiscard]] virtual double position() const { return static_cast<double>(step()); }
  // Makes the choices about its steps that are due, which advance() would otherwise make.
  virtual void plan_steps() {}
  // Makes the next advance() land on this position, and not pass it. A stepper that does not heed
  // stops must take one step for each unit of position.
  virtual void stop_at(double /*position*/) {}
  [[nodiscard]] virtual bool heeds_stops() const { return false; }
  // Takes that many steps or iterations, or fewer if the stage ends or a stop is reached.
  virtual void advance(Index steps) = 0;

  // Measures the checks that apply, without changing the trajectory. Each member's memory holds
  // what later calls compare with. At the first call in a stage it has only the last stage's
  // kLastingMemory.
  virtual ByMember<std::vector<Finding>> inspect_members(std::span<Numbers> memories) {
    return ByMember<std::vector<Finding>>(memories.size());
  }
  std::vector<Finding> inspect(Numbers& memory) { return only(inspect_members({&memory, 1})); }

  // Until the stage has finished: all that a later stepper needs, apart from the step and the time.
  virtual RestartState restart_state() = 0;
  // Throws a NumericalError if the finished stage failed.
  virtual void conclude(const DiagnosticsRow& /*last*/) const {}

  // The lines for the log that have come up since the last call.
  std::vector<std::string> take_notices() { return std::exchange(notices_, {}); }

 protected:
  std::vector<std::string> notices_;
};

}  // namespace quench

// What the control of steps knows of a method that advances fields in time. Every method of a
// TimeIntegrator is collective.
#pragma once

#include <algorithm>
#include <limits>

#include "solvers/stage/restart_state.hpp"

namespace quench {

// A run of equal steps, `parts` of which cover `span` from the position `origin` (see Stage::end).
// A step's time is a function of its index alone, so it does not depend on where a run was paused.
struct Steps {
  const Stage* stage;
  double origin = 0;
  double span = 1;
  Index parts = 1;
  Index first = 0;   // the index of the next step, counted from `origin`
  Index number = 0;  // how many steps the stage has taken before it

  [[nodiscard]] double dt() const {
    return (stage->is_adaptive() ? span : stage->dt()) / static_cast<double>(parts);
  }
  // The position and the time after so many more steps.
  [[nodiscard]] double position(double more = 0) const {
    return origin + (static_cast<double>(first) + more) * span / static_cast<double>(parts);
  }
  [[nodiscard]] Clock clock(double more = 0) const { return stage->clock_at(position(more)); }

  [[nodiscard]] Steps after(Index count) const {
    return {stage, origin, span, parts, first + count, number + count};
  }
  [[nodiscard]] Steps halved() const { return {stage, origin, span, 2 * parts, 2 * first, number}; }
};

// The longest step that a method can take from its present state.
struct StepLimit {
  static constexpr double kNone = std::numeric_limits<double>::infinity();
  // The share of the limit that a divided step takes, which leaves room for the limit to tighten.
  static constexpr double kSafety = 0.9;

  double longest = kNone;
  double advised = kNone;  // the step to take in place of one that is too long
  const char* cause = "";  // completes "because it would ..."
  double horizon = kNone;  // the time for which the limit can be trusted

  static StepLimit of(double longest, const char* cause) {
    return {longest, kSafety * longest, cause};
  }

  // The tighter of two limits, up to the nearer of their horizons.
  [[nodiscard]] StepLimit joined(const StepLimit& other) const {
    StepLimit tighter = other.longest < longest ? other : *this;
    tighter.horizon = std::min(horizon, other.horizon);
    return tighter;
  }
};

class TimeIntegrator {
 public:
  virtual ~TimeIntegrator() = default;

  [[nodiscard]] virtual int order() const = 0;
  // The fields of the state, and any further arrays that the steps carry along with them.
  [[nodiscard]] virtual const FieldSet& state_fields() const = 0;
  virtual FieldSet carried_fields() { return state_fields(); }

  virtual void take(const Steps& steps, Index count) = 0;
  // Completes the last step, if the method leaves a part of it to merge with the next. The fields
  // then hold the state, and the next step may have another length.
  virtual void close(const Steps& /*next*/) {}
  // Whether close() changes the later steps by more than rounding.
  [[nodiscard]] virtual bool closing_leaves_trace() const { return false; }

  // The limit for a step of at most `wanted`, where the steps so far would go on as `next`. A batch
  // has the tightest of its members' limits.
  virtual StepLimit limit(const Steps& next, double wanted) = 0;
  // Whether fixed steps like the next should have their error estimated now and then.
  [[nodiscard]] virtual bool needs_error_estimate(const Steps& /*next*/) const { return true; }
  // The most adaptive steps that may follow one estimate of the error without another.
  [[nodiscard]] virtual Index most_unestimated_steps() const { return 0; }
};

}  // namespace quench

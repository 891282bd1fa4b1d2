// Chooses heat's adaptive steps from their error estimates. A step's error may be `tolerance` times
// the span of the values that the stage has seen, so the choice is the same in kelvin and in
// Celsius.
#pragma once

#include <limits>

#include "solvers/stage/restart_state.hpp"

namespace quench {

class StepController {
 public:
  struct Trial {
    double dt;
    double error;  // the local error of a second-order method, which grows as dt^3
    double least;  // the range of the new values
    double most;
  };

  // The values are temperatures relative to `reference`, in a stage of that duration.
  StepController(double tolerance, double reference, Precision precision, double duration)
      : tolerance_(tolerance),
        reference_(reference),
        rounding_(epsilon(precision)),
        duration_(duration) {}

  [[nodiscard]] double next_dt() const { return dt_; }
  [[nodiscard]] double tolerance() const { return looseness_ * tolerance_; }
  // The error that a step may have if it stays within the values seen.
  [[nodiscard]] double allowed_error() const { return allowed_error(most_ - least_, duration_); }

  // Widens the span of the values seen.
  void note_values(double least, double most);
  // Judges a step, and chooses the length of the next.
  bool accepts(const Trial& trial);
  // Shortens the next step, after one of this length has given no result.
  void note_failure(double dt);
  // Multiplies the tolerance from now on.
  void set_looseness(double looseness) { looseness_ = looseness; }
  RestartState restart_state();

 private:
  [[nodiscard]] double allowed_error(double span, double dt) const;

  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  double tolerance_;
  double reference_;
  double rounding_;
  double duration_;
  double looseness_ = 1;
  double dt_ = kInfinity;
  double least_ = kInfinity;
  double most_ = -kInfinity;
  double foreseen_span_ = 0;
  bool just_rejected_ = false;
};

}  // namespace quench

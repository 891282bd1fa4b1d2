// Chooses adaptive steps. A step's error may be `tolerance` times the span of the values that the
// stage has seen, so the choice is the same in kelvin and in Celsius.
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

  // The values are temperatures relative to `reference`.
  StepController(double tolerance, double reference, Precision precision)
      : tolerance_(tolerance), reference_(reference), rounding_(epsilon(precision)) {}

  [[nodiscard]] double next_dt() const { return dt_; }

  // Widens the span of the values seen.
  void note_values(double least, double most);
  // Judges a step, and chooses the length of the next.
  bool accepts(const Trial& trial);
  RestartState restart_state();

 private:
  [[nodiscard]] double allowed_error(double span) const;

  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  double tolerance_;
  double reference_;
  double rounding_;
  double dt_ = kInfinity;
  double least_ = kInfinity;
  double most_ = -kInfinity;
  double foreseen_span_ = 0;
  bool just_rejected_ = false;
};

}  // namespace quench

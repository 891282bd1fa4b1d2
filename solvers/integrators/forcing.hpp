// Fits the steps of a method of second order to what a stage's formulas do in time, so that the
// method integrates each pulse to within about 0.1%. Like TimeResolution, which it builds on, it
// works on the host, and each answer depends only on the question.
#pragma once

#include "solvers/stage/time_resolution.hpp"
#include "solvers/stage/time_signals.hpp"

namespace quench {

class Forcing {
 public:
  Forcing(std::span<const Expr> formulas, const Stage& stage);

  // Whether no formula has anything that a step could miss.
  [[nodiscard]] bool is_plain() const { return signals_.empty(); }

  // The longest step, up to `most`, from the stage time `elapsed`. It ends at or before the next
  // switch, no formula bends much in it, and no feature moves far beside its own size.
  double longest_step(double elapsed, double most);

  // How many of the stage's fixed steps, from this one on, can be taken whole. If none, this one
  // is to be divided by longest_step().
  Index whole_steps(Index step);
  // The line for the log when the fixed step of that number is divided.
  [[nodiscard]] std::string division_notice(Index step) const;

  // Whether a formula jumps within rounding of that stage time.
  bool jumps_at(double elapsed);
  // The clocks at which the formulas have the values that they have just before that stage time,
  // and just after it. They differ from it only at a jump, and then by little more than rounding.
  Clock before(double elapsed) { return beside(elapsed, -1); }
  Clock after(double elapsed) { return beside(elapsed, 1); }

  // The highest peak of a formula, and the share of its integral that one shortest step there
  // holds. That share is of order 1 at a pole that has no integral.
  struct Spike {
    double share = 0;
    double elapsed = 0;
  };
  Spike sharpest_spike();

 private:
  struct Signal {
    TimeSignal values;
    double amplitude;  // over the whole stage, unless the signal moves
    double integral;   // of its magnitude, likewise, and roughly
    bool has_edge;
  };

  [[nodiscard]] double rounding_at(double elapsed) const;
  Clock beside(double elapsed, double side);
  double cut_for_bend(Signal& signal, Interval span) const;
  double cut_for_passage(Signal& signal, Interval span) const;
  bool may_jump(Interval span);
  Index steps_without_jump(Index step, Index most);

  const Stage& stage_;
  TimeResolution resolution_;
  std::vector<Signal> signals_;
  double most_bend_;
  // The last answers about fixed steps, which hold from the step `asked_` on.
  Index asked_ = 0;
  TimeResolution::Division division_{1, 0};
  Index whole_until_ = 0;
};

}  // namespace quench

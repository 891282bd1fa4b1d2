// The parts of a stage's formulas that change with time, each as a function of time alone that can
// be evaluated, bounded and traced. TimeResolution judges the steps by them.
#pragma once

#include <span>
#include <vector>

#include "kernels/formula/bounds.hpp"
#include "solvers/stage/stage.hpp"
#include "solvers/stage/time_tables.hpp"

namespace quench {

// A formula of time, and perhaps of position. Times count from the start of the stage.
class TimeSignal {
 public:
  // A span of time, the values at its ends, and the width of the bounds over it.
  struct Piece {
    Interval span;
    double first;
    double last;
    double uncertainty;
  };
  // Pieces that cover a span, in no order, and the range of the values at their ends.
  struct Trace {
    std::vector<Piece> pieces;
    Interval range = Interval::none();
    double resolution = 0;  // a piece that is more uncertain was left for lack of splits
  };
  struct Effort {
    int first_pieces;
    int most_splits;
    // What matters in the span, if that is known. Otherwise the trace searches for the extremes.
    double amplitude = 0;
  };

  TimeSignal(const Expr& formula, const Stage& stage);

  // Whether the formula also depends on position. It is then watched at one grid point.
  [[nodiscard]] bool is_local() const { return axes_ != 0; }
  [[nodiscard]] const TimeTables& tables() const { return tables_; }
  // Moves to a point at which the formula changes much during `span`.
  void watch(Interval span);

  // A value that is not finite counts as 0, because a formula need not hold beyond its stage.
  double at(double elapsed);
  formula::Enclosure over(Interval span);
  // The size of a change that does not matter at that time, such as the far tail of a pulse.
  double negligible(double elapsed);
  // Bisects `span` until no piece can hide more than an eighth of the amplitude.
  Trace trace(Interval span, const Effort& effort);

 private:
  // A formula whose parts that stay bounded for all time are variables, with those bounds.
  struct Envelope {
    Bounds bounds;
    std::vector<Interval> variables;
  };
  [[nodiscard]] Envelope envelope_of(const Expr& formula) const;
  [[nodiscard]] Interval range_of(const Expr& leaf, Interval span, const Block& points) const;

  Grid grid_;
  double start_;
  AxisSet axes_;
  Block watched_{.count = {1, 1, 1}};
  formula::PointValues values_;
  Bounds bounds_;
  Envelope envelope_;
  TimeTables tables_;
};

// Whether a node is t or t_stage.
bool is_clock(const Expr& node);

// The signals that could hide something from a step: the largest parts that depend on time alone,
// their terms, and the parts that move through the grid. Those linear in time are left out.
// A batch has the signals of all its members.
std::vector<TimeSignal> time_signals(std::span<const Expr> formulas, const Stage& stage);

}  // namespace quench

// Follows a formula of position along lines through a box, between the grid's points. Bounds choose
// the lines and the places on them, so the work goes with the formula's detail and not with the
// number of points.
#pragma once

#include <complex>
#include <vector>

#include "kernels/formula/bounds.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench {

class LineTracer {
 public:
  using Point = std::array<double, kAxes>;
  using Box = std::array<Interval, kAxes>;

  // A line along `axis`, which stands for a part of the box with that cross-section.
  struct Line {
    int axis;
    Point through;
    double area;
  };
  struct Sample {
    double at;
    std::complex<double> value;
  };
  struct Trace {
    std::vector<Sample> samples;             // in order, without those that are not finite
    Interval unresolved = Interval::none();  // holds all that was left for lack of splits
  };

  // The formula's only leaves are coordinates.
  LineTracer(const Value& formula, const Grid& grid);

  [[nodiscard]] const Grid& grid() const { return grid_; }
  // The axes with several points along which the formula varies.
  [[nodiscard]] AxisSet axes() const { return axes_; }
  // The grid's box, which is flat along the other axes.
  [[nodiscard]] Box box() const;
  // The operations in one evaluation, and in all so far.
  [[nodiscard]] Index size() const { return values_.size(); }
  [[nodiscard]] Index work() const { return work_; }

  std::complex<double> at(const Line& line, double place);
  bool may_switch(const Line& line, Interval span);
  // Whether the bounds stay infinite around some point of the grid's box.
  bool has_pole();

  // About `count` lines that together stand for `box`, closest where the formula varies most.
  // Those that matter most come first.
  std::vector<Line> lines_through(const Box& box, int axis, int count);
  // Bisects `span` until no piece can hide an eighth of the largest range that any trace has found.
  Trace trace(const Line& line, Interval span, int first_pieces, Index most_splits);

 private:
  // The wider of the bounds on the real and the imaginary part.
  double uncertainty(const Box& box);

  Grid grid_;
  AxisSet axes_;
  formula::PointValues values_;
  Bounds bounds_;
  double amplitude_ = 0;
  Index work_ = 0;
};

}  // namespace quench

#include "solvers/problem/line_tracer.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>

namespace quench {
namespace {

// Nothing is bisected below this share of a cell.
constexpr double kFinestShare = 0x1p-24;

LineTracer::Box box_of(const LineTracer::Line& line, Interval span) {
  LineTracer::Box box{};
  std::ranges::transform(line.through, box.begin(), Interval::point);
  box[line.axis] = span;
  return box;
}

// The halves of `box` across its longest side among `axes`, in cells, unless that is too short.
std::optional<std::array<LineTracer::Box, 2>> halves_of(const LineTracer::Box& box, AxisSet axes,
                                                        const Grid& grid) {
  const auto cells = [&](int axis) {
    return (axes & axis_bit(axis)) != 0 ? box[axis].width() / grid.spacing(axis) : 0;
  };
  const int axis = std::ranges::max({0, 1, 2}, {}, cells);
  if (cells(axis) <= kFinestShare) return std::nullopt;
  std::array halves{box, box};
  halves[0][axis].upper = halves[1][axis].lower = std::midpoint(box[axis].lower, box[axis].upper);
  return halves;
}

}  // namespace

LineTracer::LineTracer(const Value& formula, const Grid& grid)
    : grid_(grid),
      axes_((formula.re.uses().axes | formula.im.uses().axes) & grid.long_axes()),
      values_(std::array{formula.re, formula.im}),
      bounds_(std::array{formula.re, formula.im}) {}

LineTracer::Box LineTracer::box() const {
  Box box{};
  for (int axis = 0; axis < kAxes; ++axis) {
    box[axis] = (axes_ & axis_bit(axis)) != 0
                    ? Interval{grid_.lower[axis], grid_.upper[axis]}
                    : Interval::point(std::midpoint(grid_.lower[axis], grid_.upper[axis]));
  }
  return box;
}

std::complex<double> LineTracer::at(const Line& line, double place) {
  Point point = line.through;
  point[line.axis] = place;
  work_ += size();
  values_([&point](const Expr& coordinate) { return point[coordinate.leaf().id]; });
  return {values_[0], values_[1]};
}

double LineTracer::uncertainty(const Box& box) {
  work_ += size();
  bounds_([&box](const Expr& coordinate) { return box[coordinate.leaf().id]; });
  return std::max(bounds_[0].range.width(), bounds_[1].range.width());
}

bool LineTracer::may_switch(const Line& line, Interval span) {
  uncertainty(box_of(line, span));
  return bounds_[0].may_switch() || bounds_[1].may_switch();
}

bool LineTracer::has_pole() {
  constexpr int kMostBoxes = 400;
  std::vector<Box> pending{box()};
  for (int i = 0; i < kMostBoxes && !pending.empty(); ++i) {
    const Box part = pending.back();
    pending.pop_back();
    if (std::isfinite(uncertainty(part))) continue;
    const auto halves = halves_of(part, axes_, grid_);
    if (!halves) return true;
    pending.insert(pending.end(), halves->begin(), halves->end());
  }
  return false;
}

std::vector<LineTracer::Line> LineTracer::lines_through(const Box& box, int axis, int count) {
  struct Tube {
    Box box;
    double area;
    double importance;
  };
  // Bounds near a pole say nothing of where the weight is, so the lines are then spread evenly.
  const bool is_even = has_pole();
  const auto tube_of = [&](const Box& part, double area) {
    constexpr double kWidest = 1e100;
    return Tube{part, area, is_even ? area : area * std::min(uncertainty(part), kWidest)};
  };
  std::vector<Tube> tubes{tube_of(box, 1)};
  // The tubes that the search for a tiny feature leaves behind do not count.
  constexpr int kMostTubes = 512;
  while (std::ssize(tubes) < kMostTubes) {
    Tube& first = *std::ranges::max_element(tubes, {}, &Tube::importance);
    const auto matters = [&](const Tube& tube) {
      return tube.importance > 1e-3 * first.importance;
    };
    if (std::ranges::count_if(tubes, matters) >= count) break;
    const auto halves = halves_of(first.box, axes_ & ~axis_bit(axis), grid_);
    if (!halves || first.importance == 0) break;
    const double area = first.area / 2;
    first = tube_of((*halves)[0], area);
    tubes.push_back(tube_of((*halves)[1], area));
  }
  std::ranges::sort(tubes, std::greater(), &Tube::importance);

  std::vector<Line> lines;
  for (const Tube& tube : tubes) {
    // The middle of a tube would often be a node of a lattice, or a plane of symmetry.
    constexpr std::array kOffCentre{0.447, 0.538, 0.472};
    Line& line = lines.emplace_back(Line{axis, {}, tube.area});
    for (int other = 0; other < kAxes; ++other)
      line.through[other] = tube.box[other].lower + kOffCentre[other] * tube.box[other].width();
  }
  return lines;
}

LineTracer::Trace LineTracer::trace(const Line& line, Interval span, int first_pieces,
                                    Index most_splits) {
  constexpr double kHiddenShare = 1.0 / 8;
  constexpr double kRounding = 1e-12;
  Trace trace;
  std::array ranges{Interval::none(), Interval::none()};
  const auto sample = [&](double place) {
    const std::complex<double> value = at(line, place);
    if (!std::isfinite(value.real() + value.imag())) return;
    trace.samples.push_back({place, value});
    ranges[0].include(value.real());
    ranges[1].include(value.imag());
    for (const Interval& range : ranges)
      amplitude_ = std::max({amplitude_, range.width(), kRounding * range.magnitude()});
  };

  std::deque<Interval> pending;
  double begin = span.lower;
  sample(begin);
  for (int i = 1; i <= first_pieces; ++i) {
    const double end = std::lerp(span.lower, span.upper, 1.0 * i / first_pieces);
    sample(end);
    pending.push_back({begin, end});
    begin = end;
  }
  const double finest =
      std::max(kFinestShare * grid_.spacing(line.axis), 0x1p-50 * span.magnitude());
  for (Index splits = 0; !pending.empty(); pending.pop_front()) {
    const Interval piece = pending.front();
    if (piece.width() <= finest || uncertainty(box_of(line, piece)) <= kHiddenShare * amplitude_)
      continue;
    if (++splits > most_splits) {
      trace.unresolved = hull(trace.unresolved, piece);
      continue;
    }
    const double middle = std::midpoint(piece.lower, piece.upper);
    sample(middle);
    pending.push_back({piece.lower, middle});
    pending.push_back({middle, piece.upper});
  }
  std::ranges::sort(trace.samples, {}, &Sample::at);
  return trace;
}

}  // namespace quench

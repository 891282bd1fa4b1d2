// Evaluates, bounds and traces one TimeSignal.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "solvers/stage/time_signals.hpp"

namespace quench {

TimeSignal::TimeSignal(const Expr& formula, const Stage& stage)
    : grid_(stage.grid),
      start_(stage.start),
      axes_(formula.uses().axes & stage.grid.long_axes()),
      values_(formula),
      bounds_(formula),
      envelope_(envelope_of(formula)),
      tables_(formula, stage.start) {}

Interval TimeSignal::range_of(const Expr& leaf, Interval span, const Block& points) const {
  if (leaf.op() == Op::kScalar)
    return kTime.is(leaf) ? Interval{start_ + span.lower, start_ + span.upper} : span;
  const auto axis = static_cast<int>(leaf.leaf().id);
  const auto first = static_cast<double>(points.first[axis]);
  const double last = first + static_cast<double>(points.count[axis] - 1);
  if (leaf.op() == Op::kIndex) return {first, last};
  if (grid_.grading[axis]) {
    const auto faces = std::span(grid_.grading[axis].faces()).subspan(points.first[axis]);
    const Index count = points.count[axis];
    return {std::midpoint(faces[0], faces[1]), std::midpoint(faces[count - 1], faces[count])};
  }
  return {grid_.lower[axis] + (first + 0.5) * grid_.spacing(axis),
          grid_.lower[axis] + (last + 0.5) * grid_.spacing(axis)};
}

TimeSignal::Envelope TimeSignal::envelope_of(const Expr& formula) const {
  const std::vector<Expr> nodes = formula::post_order({&formula, 1});
  Bounds for_ever(nodes);
  for_ever(
      [&](const Expr& leaf) { return range_of(leaf, {0, Interval::all().upper}, grid_.whole()); });
  std::unordered_map<const void*, Interval> ranges;
  for (std::size_t i = 0; i < nodes.size(); ++i) ranges[nodes[i].identity()] = for_ever[i].range;

  std::vector<Interval> variables;
  const Expr envelope = Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (!node.uses().scalars) return node;
    const Interval range = ranges.at(node.identity());
    if (!std::isfinite(range.width())) return std::nullopt;
    variables.push_back(range);
    return Expr::variable(static_cast<int>(variables.size()) - 1);
  })(formula);
  return {Bounds(envelope), variables};
}

void TimeSignal::watch(Interval span) {
  if (!is_local()) return;
  const auto uncertainty = [&](const Block& points) {
    watched_ = points;
    return over(span).range.width();
  };
  Block points = grid_.whole();
  for (int axis = 0; axis < kAxes; ++axis) {
    if (!(axes_ & axis_bit(axis))) points.count[axis] = 1;
  }
  while (points.points() > 1) {
    const auto axis = std::ranges::max_element(points.count) - points.count.begin();
    Block lower = points;
    lower.count[axis] /= 2;
    Block upper = points;
    upper.first[axis] += lower.count[axis];
    upper.count[axis] -= lower.count[axis];
    const double below = uncertainty(lower);
    const double above = uncertainty(upper);
    // A tie goes to the half that is nearer the middle of the box, where the state usually is.
    const bool is_upper_nearer = 2 * upper.first[axis] < grid_.points[axis];
    points = above > below || (above == below && is_upper_nearer) ? upper : lower;
  }
  watched_ = points;
}

double TimeSignal::at(double elapsed) {
  const double value = values_([this, elapsed](const Expr& leaf) {
    return range_of(leaf, Interval::point(elapsed), watched_).lower;
  });
  return std::isfinite(value) ? value : 0;
}

formula::Enclosure TimeSignal::over(Interval span) {
  return bounds_([this, &span](const Expr& leaf) { return range_of(leaf, span, watched_); });
}

double TimeSignal::negligible(double elapsed) {
  constexpr double kShareOfEnvelope = 1e-6;
  constexpr double kRounding = 1e-12;
  const Interval range = envelope_
                             .bounds([this, elapsed](const Expr& leaf) {
                               return leaf.op() == Op::kVariable
                                          ? envelope_.variables[leaf.leaf().id]
                                          : range_of(leaf, Interval::point(elapsed), watched_);
                             })
                             .range;
  const double size = kShareOfEnvelope * range.width() + kRounding * range.magnitude();
  return std::isfinite(size) ? size : 0;
}

TimeSignal::Trace TimeSignal::trace(Interval span, const Effort& effort) {
  constexpr double kHiddenShare = 1.0 / 8;
  // A jump is followed until its piece is this share of the span.
  constexpr double kShortest = 0x1p-36;
  Trace trace;
  const auto sample = [&](double time) {
    const double value = at(time);
    trace.range.include(value);
    return value;
  };
  // The search for extremes takes the most uncertain piece, and of equals the shortest. With a
  // known amplitude the steepest comes first, so that a few splits measure a fast oscillation.
  const auto is_less_urgent = [&](const Piece& a, const Piece& b) {
    if (effort.amplitude == 0 && a.uncertainty != b.uncertainty)
      return a.uncertainty < b.uncertainty;
    return std::pair(b.span.width(), b.span.lower) < std::pair(a.span.width(), a.span.lower);
  };
  std::vector<Piece> open;
  const auto add = [&](Interval part, double first, double last) {
    open.push_back({part, first, last, over(part).range.width()});
    std::ranges::push_heap(open, is_less_urgent);
  };

  double time = span.lower;
  double value = sample(time);
  for (int i = 1; i <= effort.first_pieces; ++i) {
    const double end = std::lerp(span.lower, span.upper, 1.0 * i / effort.first_pieces);
    const double next = sample(end);
    add({time, end}, value, next);
    time = end;
    value = next;
  }
  const double noise = std::min(negligible(span.lower), negligible(span.upper));
  for (int splits = 0; !open.empty();) {
    std::ranges::pop_heap(open, is_less_urgent);
    const Piece piece = open.back();
    open.pop_back();
    trace.resolution = kHiddenShare * std::max(effort.amplitude, trace.range.width()) + noise;
    const double middle = std::midpoint(piece.span.lower, piece.span.upper);
    const bool is_short = piece.span.width() <= kShortest * span.width() ||
                          middle == piece.span.lower || middle == piece.span.upper;
    if (piece.uncertainty <= trace.resolution || is_short || splits == effort.most_splits) {
      trace.pieces.push_back(piece);
      if (is_short) trace.pieces.back().uncertainty = 0;
      continue;
    }
    ++splits;
    const double between = sample(middle);
    add({piece.span.lower, middle}, piece.first, between);
    add({middle, piece.span.upper}, between, piece.last);
  }
  return trace;
}

}  // namespace quench

#include "solvers/averaging/quadrature.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>
#include <queue>
#include <unordered_set>
#include <utility>

namespace quench {

namespace {

constexpr double kNegligibleShareOfPeak = 1e-9;

double finite_or_zero(double value) { return std::isfinite(value) ? value : 0; }

// A box or a block in a queue that gives the most important first, and of equals the newest.
template <class Item>
struct Ranked {
  double rank;
  Index number;
  Item item;
  double integral = 0;

  bool operator<(const Ranked& other) const {
    return std::pair(rank, number) < std::pair(other.rank, other.number);
  }
};

// How far the mean over the box lies above the value at its centre.
double curvature_by_simpson(SpatialFormula& formula, const Box& box, AxisSet axes, double middle) {
  constexpr double kToFace = 0.5 - 1e-6;  // the face itself may lie on a jump
  double sum = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    for (int side = -1; side <= 1 && (axes & axis_bit(axis)) != 0; side += 2) {
      Point point = centre_of(box);
      point[axis] += side * kToFace * box[axis].width();
      sum += (finite_or_zero(formula.at(point)) - middle) / 6;
    }
  }
  return sum;
}

// The longest axis, in cells, of those along which the formula varies much. A sheet is then not cut
// along its own plane.
int axis_to_halve(SpatialFormula& formula, const Box& box) {
  const Interval whole = formula.over(box).range;
  int best = 0;
  std::pair<bool, double> most{false, -1};
  for (const int axis : axes_in(formula.axes())) {
    if (box[axis].is_point()) continue;
    bool varies = false;
    for (const double share : {0.01, 0.99}) {
      Box section = box;
      section[axis] = Interval::point(box[axis].lower + share * box[axis].width());
      const Interval own = formula.over(section).range;
      const double change = (own.lower - whole.lower) + (whole.upper - own.upper);
      varies |=
          std::isfinite(whole.width()) ? change > 0.2 * whole.width() : std::isfinite(own.width());
    }
    const std::pair rank{varies, box[axis].width() / formula.cells().grid().spacing(axis)};
    if (rank > most) std::tie(most, best) = std::pair(rank, axis);
  }
  return best;
}

}  // namespace

bool is_piecewise_constant(const Expr& formula) {
  std::unordered_set<const void*> varying;
  const auto varies = [&](const Expr& node) { return varying.contains(node.identity()); };
  for (const Expr& node : formula::post_order({&formula, 1})) {
    const Op op = node.op();
    if ((can_jump(node) && op != Op::kMod && op != Op::kAtan2) || op == Op::kNonFinite) continue;
    const std::span<const Expr> values = node.arguments().subspan(op == Op::kSelect ? 1 : 0);
    if (op == Op::kCoordinate || std::ranges::any_of(values, varies))
      varying.insert(node.identity());
  }
  return !varies(formula);
}

bool VaryingCells::agree_with(std::span<const double> integrals, double scale,
                              double tolerance) const {
  constexpr double kShareOfMagnitudes = 5e-2;  // catches features whose signs cancel
  // Over a part of the cells, the errors of a resolved formula do not cancel.
  if (!is_complete && !has_rough_cell) return true;
  if (!std::isfinite(scale)) return false;
  double sum = 0;
  double magnitudes = 0;
  for (const double integral : integrals) {
    sum += finite_or_zero(integral);
    magnitudes += std::fabs(finite_or_zero(integral));
  }
  return std::fabs(sum - total) <= tolerance * scale &&
         std::fabs(magnitudes - absolute_total) <= kShareOfMagnitudes * scale;
}

Quadrature::Quadrature(const Expr& support, const Expr& profile, const CellBoxes& cells)
    : integrand_({select(support, support * profile, 0)}, cells) {
  constexpr Index kMostSurveyedCells = 40'000;
  constexpr Index kBoxesInAll = 50'000'000;
  constexpr Index kMostBoxesInACell = 20'000;
  if (is_piecewise_constant(profile)) return;
  peak_ = find_peak();

  // The profile is judged alone, in the cells that the support reaches.
  SpatialFormula alone({profile}, cells);
  SpatialFormula region({support}, cells);
  most_boxes_ = kMostBoxesInACell;
  Index work = 0;
  std::vector<double> at_centres;
  const VaryingCells varying = survey(alone, kMostSurveyedCells, [&](const Box& box) {
    if (region.over(box).range.magnitude() == 0 || alone.jumps_in(box)) {
      at_centres.push_back(0);
      return Estimate{0, 0};
    }
    at_centres.push_back(alone.at(centre_of(box)) * cells.measure(box));
    const Estimate first = gauss(alone, box);
    // Beyond the support, a profile such as an exponential may overflow.
    if (!std::isfinite(alone.over(box).range.width()) && region.jumps_in(box))
      return Estimate{Interval::all().upper, 1};
    if (first.uncertainty == 0) return first;
    most_boxes_ = std::max(kMostBoxesInACell / ++work, Index{16});
    return Estimate{adaptive(alone, box), first.uncertainty};
  });
  is_unresolved_ = !varying.agree_with(at_centres, varying.absolute_total + varying.elsewhere);
  const Index count = varying.is_complete ? work + 1 : cells.spanning(alone.axes()).points();
  most_boxes_ = std::clamp(kBoxesInAll / 50 / count, Index{16}, kMostBoxesInACell);
}

void Quadrature::follow_curves() {
  constexpr int kMostHalvings = 16;
  constexpr int kHalvingsUnderAPeak = 3;
  if (cuts_cells_) halvings_ = integrand_.halvings_for_curves(kMostHalvings);
  if (is_unresolved_) halvings_ = std::max(halvings_, kHalvingsUnderAPeak);
}

// Branch and bound, which finds a peak however narrow it is.
double Quadrature::find_peak() {
  constexpr Index kMostBoxes = 400;
  const CellBoxes& cells = integrand_.cells();
  std::priority_queue<Ranked<Box>> queue;
  queue.push({Interval::all().upper, 0, cells.box_of(cells.grid().whole())});
  double peak = 0;
  for (Index count = 1; count < kMostBoxes && queue.top().rank > 2 * peak;) {
    const Box box = queue.top().item;
    queue.pop();
    for (const Box& half : halves_of(box, axis_to_halve(integrand_, box))) {
      peak = std::max(peak, std::fabs(finite_or_zero(integrand_.at(centre_of(half)))));
      queue.push({integrand_.over(half).range.magnitude(), count++, half});
    }
  }
  return peak;
}

// Gauss's rule of two points along each axis. It is good if its samples explain the bounds, the
// value at the centre shows little curvature, and Simpson's rule along each axis agrees.
Quadrature::Estimate Quadrature::gauss(SpatialFormula& formula, const Box& box) const {
  const Point centre = centre_of(box);
  const double measure = formula.cells().measure(box);
  const double middle = finite_or_zero(formula.at(centre));
  const double width = formula.over(box).range.width();
  if (width <= kNegligibleShareOfPeak * peak_) return {middle * measure, 0};
  AxisSet axes = 0;
  for (int axis = 0; axis < kAxes; ++axis)
    axes |= box[axis].is_point() ? 0 : formula.axes() & axis_bit(axis);
  Interval seen = Interval::point(middle);
  double sum = 0;
  double weights = 0;
  double plain_sum = 0;
  for (AxisSet corner = 0; corner <= axes; ++corner) {
    if ((corner & ~axes) != 0) continue;
    Point point = centre;
    for (int axis = 0; axis < kAxes; ++axis) {
      const double offset = box[axis].width() * std::numbers::inv_sqrt3 / 2;
      if (axes & axis_bit(axis)) point[axis] += corner & axis_bit(axis) ? offset : -offset;
    }
    const double value = finite_or_zero(formula.at(point));
    const double weight = formula.cells().measure({Interval::point(point[0])});
    seen.include(value);
    sum += weight * value;
    plain_sum += value;
    weights += weight;
  }
  const double mean = weights > 0 ? sum / weights : 0;
  const bool explains_bounds = width <= 5 * seen.width() + 0.1 * seen.magnitude();
  const double curvature = std::ldexp(plain_sum, -std::popcount(axes)) - middle;
  const double size = seen.magnitude() + 1e-3 * peak_;
  const bool is_good =
      explains_bounds && std::fabs(curvature) <= 0.05 * size &&
      std::fabs(curvature_by_simpson(formula, box, axes, middle) - curvature) <= 5e-4 * size;
  return {mean * measure, is_good ? 0 : width * measure};
}

double Quadrature::adaptive(SpatialFormula& formula, const Box& box) const {
  constexpr double kSmallest = 1e-12;  // the share of the box at which a pole is left alone
  std::priority_queue<Ranked<Box>> queue;
  const double least_measure = kSmallest * formula.cells().measure(box);
  double sum = 0;
  Index count = 0;
  const auto add = [&](const Box& part) {
    const auto [integral, uncertainty] = gauss(formula, part);
    if (uncertainty > 0 && formula.cells().measure(part) > least_measure) {
      queue.push({uncertainty, count++, part, integral});
    } else {
      sum += integral;
    }
  };
  for (add(box); !queue.empty();) {
    const Ranked<Box> worst = queue.top();
    queue.pop();
    if (count >= most_boxes_) {
      sum += worst.integral;
      continue;
    }
    std::ranges::for_each(halves_of(worst.item, axis_to_halve(formula, worst.item)), add);
  }
  return sum;
}

double Quadrature::between_jumps(const Box& box) {
  if (is_unresolved_) return adaptive(integrand_, box);
  return finite_or_zero(integrand_.at(centre_of(box))) * integrand_.cells().measure(box);
}

// Each piece of a line across the jump stands for the whole cross-section of the box.
double Quadrature::along_a_line(const Box& box) {
  const int axis = integrand_.axis_across(box);
  Point from = centre_of(box);
  Point to = from;
  from[axis] = box[axis].lower;
  to[axis] = box[axis].upper;
  const std::vector<SpatialFormula::Crossing> ends = integrand_.ends_of_pieces(from, to);
  double sum = 0;
  Box piece = box;
  piece[axis].upper = from[axis];
  for (const SpatialFormula::Crossing& end : ends) {
    piece[axis] = {piece[axis].upper, between(from, to, end.at)[axis]};
    if (piece[axis].width() == 0) continue;
    Box line = piece;
    for (const int other : other_axes(axis)) line[other] = Interval::point(from[other]);
    const CellBoxes& cells = integrand_.cells();
    sum += between_jumps(line) / cells.measure(line) * cells.measure(piece);
  }
  return sum;
}

// NOLINTNEXTLINE(misc-no-recursion): once for each halving
double Quadrature::integral(const Box& box, int halvings) {
  const formula::Enclosure known = integrand_.over(box);
  if (known.switching != formula::Switching::kJump) {
    if (!known.range.is_point()) return between_jumps(box);
    return finite_or_zero(known.range.lower) * integrand_.cells().measure(box);
  }
  std::vector<Box> parts = integrand_.cut_at_planes(box);
  if (parts.size() == 1) {
    const AxisSet curved = integrand_.curved_axes_in(box);
    if (halvings < halvings_) parts = subdivided(box, curved, 2);
    if (parts.size() == 1) return curved != 0 ? along_a_line(box) : between_jumps(box);
    ++halvings;
  }
  double sum = 0;
  for (const Box& part : parts) sum += integral(part, halvings);
  return sum;
}

bool Quadrature::differs_in(const Box& box) {
  const formula::Enclosure known = integrand_.over(box);
  return known.switching == formula::Switching::kJump ||
         (is_unresolved_ && known.range.width() > kNegligibleShareOfPeak * peak_);
}

// A block of many cells over which one rule of Gauss is good needs no closer look.
template <class Integrate>
VaryingCells Quadrature::survey(SpatialFormula& formula, Index most, const Integrate& integrate) {
  constexpr Index kFewestCellsAcross = 8;
  const CellBoxes& cells = formula.cells();
  const Block whole = cells.spanning(formula.axes());
  const auto reach_of = [&](const Block& block) {
    Box box = cells.box_of(block);
    for (const int axis : axes_in(kAllAxes & ~formula.axes()))
      box[axis] = {cells.grid().lower[axis], cells.grid().upper[axis]};
    return box;
  };
  VaryingCells found;
  std::priority_queue<Ranked<Block>> queue;
  Index count = 0;
  const auto add = [&](const Block& block) {
    const Box box = reach_of(block);
    const double magnitude = integrand_.over(box).range.magnitude();
    if (magnitude == 0) return;
    const formula::Enclosure known = formula.over(reach_of(widened(block, formula.axes(), 1)));
    const bool is_wide = std::ranges::all_of(
        axes_in(formula.axes()), [&](int axis) { return block.count[axis] >= kFewestCellsAcross; });
    const bool is_level = known.range.width() <= kNegligibleShareOfPeak * peak_;
    if (known.switching != formula::Switching::kJump && (is_level || is_wide)) {
      if (const Estimate estimate = gauss(formula, box); estimate.uncertainty == 0) {
        found.elsewhere += std::fabs(estimate.integral);
        return;
      }
    }
    queue.push({magnitude, count++, block});
  };
  for (add(whole); !queue.empty() && std::ssize(found.cells) < most;) {
    const Block block = queue.top().item;
    queue.pop();
    if (block.points() > 1) {
      std::ranges::for_each(halves_of(block), add);
      continue;
    }
    const Estimate estimate = integrate(reach_of(block));
    found.cells.push_back(block.first);
    found.total += estimate.integral;
    found.absolute_total += std::fabs(estimate.integral);
    found.has_rough_cell |= estimate.uncertainty > 0;
  }
  found.is_complete = queue.empty();
  return found;
}

VaryingCells Quadrature::varying_cells(Index most) {
  constexpr Index kBoxesInACell = 2000;
  follow_curves();
  const bool was_unresolved = std::exchange(is_unresolved_, peak_ > 0);
  most_boxes_ = std::max(most_boxes_, kBoxesInACell);
  VaryingCells found = survey(integrand_, most, [&](const Box& box) {
    return Estimate{integral(box),
                    integrand_.jumps_in(box) ? 0 : gauss(integrand_, box).uncertainty};
  });
  is_unresolved_ = was_unresolved;
  return found;
}

}  // namespace quench

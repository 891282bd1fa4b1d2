#include "solvers/averaging/spatial_formula.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

#include "kernels/formula/piecewise_linear.hpp"

namespace quench {

namespace {

double sliver_of(Interval span) {
  return SpatialFormula::kSliver * span.width() + 1e-14 * span.magnitude();
}

Bounds::Box ranges_in(const Box& box) {
  return [&box](const Expr& leaf) {
    return leaf.op() == Op::kCoordinate ? box[leaf.leaf().id] : Interval::all();
  };
}

bool is_order(const Expr& node) { return node.op() == Op::kLess || node.op() == Op::kLessEqual; }

// Adds the places along an axis where any of the formulas may jump. Says whether it has
// found them all, since too many are left out.
bool find_planes(std::span<const Expr> formulas, int axis, const Grid& grid,
                 std::vector<double>& planes) {
  constexpr Index kMostBounds = 4'000'000;
  const Interval whole{grid.lower[axis], grid.upper[axis]};
  const double precision = 4e-16 * whole.magnitude();
  Index work = 0;
  for (const Expr& formula : formulas) {
    Bounds bounds(formula);
    const std::size_t before = planes.size();
    for (std::vector pending{whole}; !pending.empty() && ++work < kMostBounds;) {
      const Interval span = pending.back();
      pending.pop_back();
      if (bounds(ranges_in({span, span, span})).switching != formula::Switching::kJump) continue;
      const double middle = (span.lower + span.upper) / 2;
      if (span.width() <= precision) {
        planes.push_back(middle);
      } else {
        pending.insert(pending.end(), {{middle, span.upper}, {span.lower, middle}});
      }
    }
    if (work >= kMostBounds) planes.resize(before);
  }
  std::ranges::sort(planes);
  const auto are_one = [&](double a, double b) { return b - a < 64 * precision; };
  planes.erase(std::ranges::unique(planes, are_one).begin(), planes.end());
  return work < kMostBounds;
}

std::span<const double> strictly_within(const std::vector<double>& sorted, Interval span) {
  const auto first = std::ranges::upper_bound(sorted, span.lower + sliver_of(span));
  return {first, std::lower_bound(first, sorted.end(), span.upper - sliver_of(span))};
}

// The nodes that can jump and depend on one axis, or with `several` on more than one.
std::vector<Expr> jumps_among(std::span<const Expr> roots, bool several) {
  std::vector<Expr> found;
  for (const formula::Tape::Entry& entry : formula::Tape(roots).entries) {
    const int axes = std::popcount(entry.node.uses().axes);
    if (entry.node.uses().data || axes == 0 || (axes > 1) != several) continue;
    if (entry.kind == formula::Tape::Kind::kTableCall || can_jump(entry.node))
      found.push_back(entry.node);
  }
  return found;
}

// A test for equality jumps only where its arguments do, but for a set of no volume.
std::vector<Expr> curves_in(std::span<const Expr> roots) {
  std::vector<Expr> curves = jumps_among(roots, true);
  std::erase_if(curves, [](const Expr& node) { return node.op() == Op::kEqual; });
  return curves;
}

// A formula that changes its sign where the node jumps, or 0 if none is known.
Expr level_set_of(const Expr& node) {
  const std::span<const Expr> sides = node.arguments();
  if (is_order(node)) return sides[0] - sides[1];
  return node.op() == Op::kSign ? sides[0] : 0;
}

std::vector<Expr> levels_of(std::span<const Expr> curves) {
  std::vector<Expr> levels(curves.size());
  std::ranges::transform(curves, levels.begin(), level_set_of);
  levels.emplace_back(0);  // a tape needs a root
  return levels;
}

std::vector<Expr> joined(std::vector<Expr> first, std::span<const Expr> second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<Expr> merged(std::vector<Expr> roots) {
  std::ranges::transform(roots, roots.begin(), formula::merger());
  return roots;
}

// not(not(c)) is c for a comparison, which shortens the chain that a long `or` leaves.
Expr without_double_negation(const Expr& node) {
  const auto is_negation = [](const Expr& e) {
    return e.op() == Op::kEqual && e.arguments()[1].is(0);
  };
  if (!is_negation(node) || !is_negation(node.arguments()[0])) return node;
  const Expr& inner = node.arguments()[0].arguments()[0];
  return is_order(inner) || inner.op() == Op::kEqual ? inner : node;
}

}  // namespace

bool can_jump(const Expr& node) {
  constexpr std::array kJumps{Op::kLess, Op::kLessEqual, Op::kEqual, Op::kMod,
                              Op::kSign, Op::kFloor,     Op::kCeil,  Op::kAtan2};
  return std::ranges::count(kJumps, node.op()) > 0;
}

SpatialFormula::SpatialFormula(std::vector<Expr> roots, const CellBoxes& cells)
    : cells_(&cells),
      roots_(merged(std::move(roots))),
      curves_(curves_in(roots_)),
      jumps_(joined(joined(curves_, jumps_among(roots_, false)), jumps_among(roots_, true))),
      values_(roots_),
      levels_(levels_of(curves_)),
      bounds_(joined(roots_, jumps_)) {
  for (const Expr& node : formula::post_order(roots_)) {
    if (node.op() == Op::kCoordinate) axes_ |= node.uses().axes;
  }
  for (const Expr& curve : curves_) curved_axes_ |= curve.uses().axes;
  auto planes = std::make_shared<Planes>();
  const std::vector<Expr> flat = jumps_among(roots_, false);
  for (const int axis : axes_in(axes_)) {
    std::vector<Expr> own = flat;
    std::erase_if(own, [&](const Expr& node) { return node.uses().axes != axis_bit(axis); });
    planes->are_complete &= find_planes(own, axis, cells.grid(), planes->all[axis]);
    std::ranges::copy_if(planes->all[axis], std::back_inserter(planes->within_cells[axis]),
                         [&](double plane) {
                           Index3 cell{};
                           cell[axis] = std::llround(cells.grid().index_of(axis, plane));
                           // On a graded axis the nearest centre may be that of a neighbour.
                           if (plane < cells.box_of(cell)[axis].lower) --cell[axis];
                           if (plane > cells.box_of(cell)[axis].upper) ++cell[axis];
                           return !strictly_within({plane}, cells.box_of(cell)[axis]).empty();
                         });
  }
  planes_ = std::move(planes);
}

bool SpatialFormula::has_curve_along(int axis) const {
  return std::ranges::any_of(
      curves_, [&](const Expr& curve) { return !(curve.uses().axes & axis_bit(axis)); });
}

std::function<double(const Expr&)> SpatialFormula::coordinates_at(const Point& point) {
  return [&point](const Expr& leaf) {
    return leaf.op() == Op::kCoordinate ? point[leaf.leaf().id] : 0;
  };
}

double SpatialFormula::at(const Point& point) { return values_(coordinates_at(point)); }

formula::Enclosure SpatialFormula::over(const Box& box) {
  Box open = box;
  for (Interval& side : open) {
    const double sliver = std::min(sliver_of(side), side.width() / 2);
    side = {side.lower + sliver, std::max(side.upper - sliver, side.lower + sliver)};
  }
  formula::Enclosure first = bounds_(ranges_in(open));
  for (std::size_t root = 1; root < roots_.size(); ++root)
    first.switching = std::max(first.switching, bounds_[root].switching);
  return first;
}

bool SpatialFormula::cuts_cells() {
  for (std::vector pending{cells_->spanning(axes_)}; !pending.empty();) {
    const Block block = pending.back();
    pending.pop_back();
    const Box box = cells_->box_of(block);
    const auto has_plane = [&](int axis) {
      return !strictly_within(planes_->within_cells[axis], box[axis]).empty();
    };
    const bool may_be_flat = !planes_->are_complete || has_plane(0) || has_plane(1) || has_plane(2);
    if (may_be_flat ? !jumps_in(box) : !is_curved_in(box)) continue;
    if (block.points() == 1) return true;
    std::ranges::copy(halves_of(block), std::back_inserter(pending));
  }
  return false;
}

AxisSet SpatialFormula::curved_axes_in(const Box& box) {
  if (curves_.empty() || !jumps_in(box)) return 0;
  AxisSet axes = 0;
  for (std::size_t curve = 0; curve < curves_.size(); ++curve) {
    if (bounds_[roots_.size() + curve].switching == formula::Switching::kJump)
      axes |= curves_[curve].uses().axes;
  }
  return axes;
}

int SpatialFormula::halvings_for_curves(int most) {
  if (curves_.empty()) return 0;
  // A curve that is extruded through many cells makes do with fewer pieces in each.
  const auto layers = static_cast<std::size_t>(cells_->spanning(axes_ & ~curved_axes_).points());
  const std::size_t enough = std::popcount(curved_axes_) == kAxes
                                 ? 8000
                                 : std::clamp<std::size_t>(10'000 / layers, 200, 2000);
  std::vector<Box> boxes;
  for (std::vector pending{cells_->spanning(curved_axes_)}; !pending.empty();) {
    const Block block = pending.back();
    pending.pop_back();
    Box box = cells_->box_of(block);
    for (const int axis : axes_in(kAllAxes & ~curved_axes_))
      box[axis] = {cells_->grid().lower[axis], cells_->grid().upper[axis]};
    if (!is_curved_in(box)) continue;
    if (block.points() > 1) std::ranges::copy(halves_of(block), std::back_inserter(pending));
    if (block.points() == 1) boxes.push_back(box);
    if (boxes.size() >= 2 * enough) return 0;
  }
  int halvings = 0;
  for (; halvings < most && !boxes.empty() && boxes.size() < enough; ++halvings) {
    std::vector<Box> finer;
    for (const Box& box : boxes) {
      std::ranges::copy_if(subdivided(box, curved_axes_, 2), std::back_inserter(finer),
                           [&](const Box& part) { return is_curved_in(part); });
    }
    boxes = std::move(finer);
  }
  return std::max(halvings, 1);
}

std::span<const double> SpatialFormula::planes_within(int axis, Interval span) const {
  return strictly_within(planes_->all[axis], span);
}

bool SpatialFormula::has_plane_in(int axis, Interval span) const {
  return !planes_->are_complete ||
         !planes_within(axis, {span.lower, span.upper + 4 * sliver_of(span)}).empty();
}

std::vector<Box> SpatialFormula::cut_at_planes(const Box& box) const {
  std::vector<Box> parts{box};
  for (int axis = 0; axis < kAxes; ++axis) {
    const std::size_t count = parts.size();
    for (const double plane : planes_within(axis, box[axis])) {
      const std::size_t last = parts.size() - count;
      for (std::size_t i = last; i < last + count; ++i) {
        parts.push_back(parts[i]);
        parts[i][axis].upper = parts.back()[axis].lower = plane;
      }
    }
  }
  return parts;
}

Box SpatialFormula::support() {
  constexpr int kBisections = 12;
  Box box = cells_->box_of(cells_->grid().whole());
  for (int face = 0; face < kBoxFaces; ++face) {
    Interval& side = box[face / 2];
    for (int i = 0; i < kBisections; ++i) {
      const double step = std::ldexp(side.width(), -1 - i / 2);
      Box slab = box;
      slab[face / 2] = face % 2 == 0 ? Interval{side.lower, side.lower + step}
                                     : Interval{side.upper - step, side.upper};
      if (over(slab).range.magnitude() > 0) continue;
      (face % 2 == 0 ? side.lower : side.upper) += face % 2 == 0 ? step : -step;
    }
  }
  return box;
}

SpatialFormula SpatialFormula::restricted_to(const Box& box) {
  if (!is_long()) return *this;
  bounds_(ranges_in(box));
  std::unordered_map<const void*, double> decided;
  Rewriter merge = formula::merger();
  for (std::size_t jump = 0; jump < jumps_.size(); ++jump) {
    const formula::Enclosure& known = bounds_[roots_.size() + jump];
    if (known.range.is_point() && !known.may_be_nan)
      decided.emplace(merge(jumps_[jump]).identity(), known.range.lower);
  }
  Rewriter prune(
      [&](const Expr& node) -> std::optional<Expr> {
        const auto found = decided.find(node.identity());
        return found == decided.end() ? std::nullopt : std::optional<Expr>(found->second);
      },
      without_double_negation);
  std::vector<Expr> roots = roots_;
  for (Expr& root : roots) root = prune(merge(root));
  SpatialFormula restricted(std::move(roots), *cells_);
  restricted.axes_ = axes_;
  return restricted;
}

}  // namespace quench

#include "solvers/fields/boundary_fill.hpp"

#include <algorithm>

namespace quench {

using formula::Expr;
using formula::Value;

AxisSet BoundaryConditions::live_axes(const Grid& grid) const {
  AxisSet axes = 0;
  for (int axis = 0; axis < grid.dimensions; ++axis) {
    const auto is_closed = [lower = std::size_t{2} * axis](const FaceConditions& of_field) {
      return of_field[lower].is_insulated() && of_field[lower + 1].is_insulated();
    };
    if (grid.points[axis] > 1 ||
        (boundaries[axis] == Boundary::kWall && !std::ranges::all_of(walls, is_closed)))
      axes |= axis_bit(axis);
  }
  return axes;
}

Index3 BoundaryConditions::halo(const Grid& grid, int depth) const {
  Index3 depths{};
  for (int axis = 0; axis < kAxes; ++axis)
    depths[axis] = live_axes(grid) & axis_bit(axis) ? depth : 0;
  return depths;
}

BoundaryFill::BoundaryFill(Domain& domain, const BoundaryConditions& conditions, int depth,
                           AxisSet skipped)
    : domain_(&domain),
      depth_(depth),
      fields_(conditions.walls.size()),
      box_{.count = domain.block(Layout::kPrimary).count} {
  constexpr int kMostArrays = 100;  // in a kernel's argument
  const std::size_t in_launch = std::max(kMostArrays / slots_of_field(), 1);
  const Index3 place = domain.split().place_of(domain.ranks().rank());
  for (int axis = 0; axis < kAxes; ++axis) {
    const Index parts = domain.split().process_grid()[axis];
    if (!(conditions.live_axes(domain.grid()) & ~skipped & axis_bit(axis))) continue;
    if (conditions.boundaries[axis] == Boundary::kPeriodic && parts > 1) continue;
    std::vector<int> sides;
    if (place[axis] == 0) sides.push_back(0);
    if (place[axis] == parts - 1) sides.push_back(1);
    for (std::size_t first = 0; first < fields_ && !sides.empty(); first += in_launch) {
      fillers_.push_back(
          {axis, sides, box_.slice(axis, 0, 1), first, std::min(in_launch, fields_ - first)});
    }
    for (const int side : sides)
      box_ = box_.slice(axis, side == 0 ? -depth : 0, box_.count[axis] + depth);
  }
  for (Filler& filler : fillers_) filler.map = prepare(filler, conditions);
}

std::unique_ptr<Operation> BoundaryFill::prepare(const Filler& filler,
                                                 const BoundaryConditions& conditions) const {
  const Index n = domain_->grid().points[filler.axis];
  PointwiseSpec spec{domain_->precision(),
                     std::vector(filler.fields * slots_of_field(), domain_->field_type())};
  for (std::size_t i = 0; i < filler.fields; ++i) {
    for (const int side : filler.sides) {
      for (int ghost = 0; ghost < depth_; ++ghost) {
        spec.outputs.push_back(
            {static_cast<int>(i) * slots_of_field() + 2 + side * depth_ + ghost,
             at(filler, conditions, filler.first_field + i, side == 0 ? -1 - ghost : n + ghost)});
      }
    }
  }
  return domain_->backend().prepare(StencilSpec{spec});
}

// At any global index. On a short axis, the image of a ghost may be a ghost at the other end.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than the halo
Value BoundaryFill::at(const Filler& filler, const BoundaryConditions& conditions,
                       std::size_t field, Index index) const {
  const Grid& grid = domain_->grid();
  const int axis = filler.axis;
  const Index n = grid.points[axis];
  if (conditions.boundaries[axis] == Boundary::kPeriodic) index = (index % n + n) % n;
  if (index >= 0 && index < n) {
    const int side = filler.sides.size() == 1 ? filler.sides[0] : static_cast<int>(2 * index >= n);
    const int slot = static_cast<int>(field - filler.first_field) * slots_of_field() + side;
    formula::Offset offset{};
    offset[axis] = static_cast<int>(index - side * (n - 1));
    const Expr re = Expr::load(slot, 0, kAllAxes, offset);
    return domain_->field_type().complex ? Value(re, Expr::load(slot, 1, kAllAxes, offset)) : re;
  }
  const int face = 2 * axis + (index < 0 ? 0 : 1);
  const FaceCondition& wall = conditions.walls[field][face];
  const Index end = index < 0 ? 0 : n - 1;
  const Index inward = index < 0 ? 1 : -1;
  const auto beyond = static_cast<double>(std::abs(index - end));
  if (wall.kind == FaceCondition::Kind::kExtrapolate) {
    // Newton's form, of a lower degree if the axis is too short.
    const auto inside = [&](Index cell) {  // NOLINT(misc-no-recursion)
      return at(filler, conditions, field, end + inward * std::min(cell, n - 1));
    };
    const Value slope = inside(0) - inside(1);
    const Value bend = n > 2 ? slope - (inside(1) - inside(2)) : 0.0;
    return inside(0) + slope * beyond + bend * (beyond * (beyond + 1) / 2);
  }
  const CellCoordinates coordinates(grid, conditions.boundaries);
  return wall.ghost(
      at(filler, conditions, field, 2 * end - inward - index),
      wall.given.each_part([&](const Expr& e) { return coordinates.on_face(e, face); }),
      (2 * beyond - 1) * grid.spacing(axis));
}

void BoundaryFill::run(Filler& filler, std::span<const View> set, std::span<const double> clock) {
  Block block = domain_->block(Layout::kPrimary);
  const Index last = block.count[filler.axis] - 1;
  views_.clear();
  for (const View& array : set.subspan(filler.first_field, filler.fields)) {
    const View first = array.narrowed({}, filler.layer);
    views_.insert(views_.end(), {first, first.shifted(filler.axis, last)});
    for (int ghost = 1; ghost <= depth_; ++ghost)
      views_.push_back(first.shifted(filler.axis, -ghost));
    for (int ghost = 1; ghost <= depth_; ++ghost)
      views_.push_back(first.shifted(filler.axis, last + ghost));
  }
  for (int axis = 0; axis < kAxes; ++axis)
    block = block.slice(axis, filler.layer.first[axis], filler.layer.count[axis]);
  filler.map->run({block, views_, clock});
}

Block BoundaryFill::fill(std::span<const View> arrays, std::span<const double> clock) {
  for (; !arrays.empty(); arrays = arrays.subspan(fields_)) {
    for (Filler& filler : fillers_) run(filler, arrays, clock);
  }
  return box_;
}

}  // namespace quench

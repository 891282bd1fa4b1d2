#include "solvers/exec/boundary_fill.hpp"

#include <algorithm>

#include "kernels/formula/neighbours.hpp"
#include "solvers/mesh/coordinates.hpp"

namespace quench {
namespace {

// The distance, in mean widths, from the lower or upper wall to the centre of the cell that has
// `cells` others between them. A ghost lies as far beyond the wall as its mirror image lies within.
double depth_of_centre(const Grid& grid, int face, Index cells) {
  const int axis = face / 2;
  if (!grid.grading[axis]) return static_cast<double>(cells) + 0.5;
  const double depth =
      face % 2 == 0 ? grid.coordinate(axis, cells) - grid.lower[axis]
                    : grid.upper[axis] - grid.coordinate(axis, grid.points[axis] - 1 - cells);
  return depth / grid.spacing(axis);
}

}  // namespace

BoundaryFill::BoundaryFill(Domain& domain, const BoundaryConditions& conditions,
                           std::vector<bool> complex, int depth, AxisSet skipped)
    : domain_(&domain),
      depth_(depth),
      complex_(std::move(complex)),
      box_{.count = domain.block().count} {
  constexpr int kMostArrays = 100;  // in a kernel's argument
  const std::size_t in_launch = std::max(kMostArrays / (2 + 2 * depth), 1);
  const Index3 place = domain.split().place_of(domain.ranks().rank());
  for (const int axis : axes_in(conditions.live_axes(domain.grid()) & ~skipped)) {
    const Index ranks = domain.split().process_grid()[axis];
    if (conditions.boundaries[axis] == Boundary::kPeriodic && ranks > 1) continue;
    std::vector<int> sides;
    if (place[axis] == 0) sides.push_back(0);
    if (place[axis] == ranks - 1) sides.push_back(1);
    for (std::size_t first = 0; first < complex_.size() && !sides.empty(); first += in_launch)
      fillers_.push_back({axis, sides, box_.slice(axis, 0, 1), first,
                          std::min(in_launch, complex_.size() - first)});
    for (const int side : sides)
      box_ = box_.slice(axis, side == 0 ? -depth : 0, box_.count[axis] + depth);
  }
  for (Filler& filler : fillers_) filler.kernel.emplace(domain, describe(filler, conditions));
}

ArrayArg BoundaryFill::end_of(std::size_t field, int side) const {
  return ArrayArg::field(side == 0 ? "first_layer" : "last_layer",
                         complex_[field])[static_cast<Index>(field)];
}

ArrayArg BoundaryFill::ghost_of(std::size_t field, int side, int distance) const {
  return ArrayArg::field(side == 0 ? "ghost_below" : "ghost_above",
                         complex_[field])[static_cast<Index>(field) * depth_ + distance - 1];
}

StencilKernelSpec BoundaryFill::describe(const Filler& filler,
                                         const BoundaryConditions& conditions) const {
  const Index n = domain_->grid().points[filler.axis];
  KernelSpec spec{.name = "boundary_fill", .arithmetic = domain_->precision()};
  for (std::size_t field = filler.first_field; field < filler.first_field + filler.fields;
       ++field) {
    for (const int side : filler.sides) {
      for (int distance = 1; distance <= depth_; ++distance)
        spec.outputs.push_back(
            {ghost_of(field, side, distance),
             at(filler, conditions, field, side == 0 ? -distance : n - 1 + distance)});
    }
  }
  return {spec};
}

// The field at any global index. On a short axis, a ghost's image may be a ghost at the other end.
// NOLINTNEXTLINE(misc-no-recursion): no deeper than the halo
Value BoundaryFill::at(const Filler& filler, const BoundaryConditions& conditions,
                       std::size_t field, Index index) const {
  const Grid& grid = domain_->grid();
  const int axis = filler.axis;
  const Index n = grid.points[axis];
  if (conditions.boundaries[axis] == Boundary::kPeriodic) index = (index % n + n) % n;
  if (index >= 0 && index < n) {
    const int side = filler.sides.size() == 1 ? filler.sides[0] : static_cast<int>(2 * index >= n);
    return end_of(field, side).value().each_part([&](const Expr& load) {
      return shifted(load, axis, static_cast<int>(index - side * (n - 1)));
    });
  }
  const int face = 2 * axis + (index < 0 ? 0 : 1);
  const FaceCondition& wall = conditions.walls[field][face];
  const Index end = index < 0 ? 0 : n - 1;
  const Index inward = index < 0 ? 1 : -1;
  const double beyond = depth_of_centre(grid, face, std::abs(index - end) - 1);
  if (wall.kind == FaceCondition::Kind::kExtrapolate) {
    // Newton's form of the parabola, of a lower degree if the axis is too short.
    const auto inside = [&](Index cell) {  // NOLINT(misc-no-recursion)
      return at(filler, conditions, field, end + inward * std::min(cell, n - 1));
    };
    const auto depth = [&](Index cell) { return depth_of_centre(grid, face, cell); };
    const auto secant = [&](Index cell) {  // NOLINT(misc-no-recursion)
      return (inside(cell) - inside(cell + 1)) * (1 / (depth(cell + 1) - depth(cell)));
    };
    const Value slope = secant(0);
    const Value bend = n > 2 ? slope - secant(1) : 0.0;
    const double reach = beyond + depth(0);
    return inside(0) + slope * reach + bend * (reach * (beyond + depth(1)) / (depth(2) - depth(0)));
  }
  const CellCoordinates coordinates(grid, conditions.boundaries);
  return wall.ghost(
      at(filler, conditions, field, 2 * end - inward - index),
      wall.given.each_part([&](const Expr& e) { return coordinates.projected_on_face(e, face); }),
      2 * beyond * grid.spacing(axis));
}

void BoundaryFill::run(Filler& filler, std::span<const View> set, Bindings bindings) {
  Block block = domain_->block();
  for (std::size_t field = filler.first_field; field < filler.first_field + filler.fields;
       ++field) {
    for (const int side : filler.sides) {
      const View end = set[field]
                           .narrowed({}, filler.layer)
                           .shifted(filler.axis, side * (block.count[filler.axis] - 1));
      bindings.add(end_of(field, side), end);
      for (int distance = 1; distance <= depth_; ++distance)
        bindings.add(ghost_of(field, side, distance),
                     end.shifted(filler.axis, side == 0 ? -distance : distance));
    }
  }
  for (int axis = 0; axis < kAxes; ++axis)
    block = block.slice(axis, filler.layer.first[axis], filler.layer.count[axis]);
  filler.kernel.value().run_on(block, bindings);
}

Block BoundaryFill::fill(std::span<const View> arrays, const Bindings& clock) {
  for (; !arrays.empty(); arrays = arrays.subspan(complex_.size())) {
    for (Filler& filler : fillers_) run(filler, arrays, clock);
  }
  return box_;
}

}  // namespace quench

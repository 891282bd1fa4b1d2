#include "solvers/exec/boundary_fill.hpp"

#include <algorithm>
#include <map>

#include "kernels/formula/neighbours.hpp"
#include "solvers/exec/robin.hpp"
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

class BoundaryFill::GhostFormulas {
 public:
  GhostFormulas(const BoundaryFill& fill, const Filler& filler,
                const BoundaryConditions& conditions)
      : fill_(fill), filler_(filler), conditions_(conditions) {}

  // The field at any global index. On a short axis, a ghost's image may be a ghost at the other
  // end.
  Value at(std::size_t field, Index index) {
    if (conditions_.boundaries[axis_] == Boundary::kPeriodic) index = (index % n_ + n_) % n_;
    if (index >= 0 && index < n_) {
      const int side =
          filler_.sides.size() == 1 ? filler_.sides[0] : static_cast<int>(2 * index >= n_);
      return fill_.end_of(field, side).value().each_part([&](const Expr& load) {
        return shifted(load, axis_, static_cast<int>(index - side * (n_ - 1)));
      });
    }
    const int face = 2 * axis_ + (index < 0 ? 0 : 1);
    const FaceCondition& wall = conditions_.walls[field][face];
    const Index image = index < 0 ? -1 - index : index - n_;
    const double beyond = depth_of_centre(grid_, face, image);
    if (wall.kind == FaceCondition::Kind::kExtrapolate) return extrapolated(field, face, beyond);
    if (wall.kind == FaceCondition::Kind::kClamped) return clamped(field, face, image);
    return wall.ghost(inside(field, face, image),
                      wall.is_robin() ? robin_gradient(field, face) : on_face(wall.given, face),
                      2 * beyond * grid_.spacing(axis_));
  }

 private:
  // The field in the cell that has `cells` others between it and the face.
  Value inside(std::size_t field, int face, Index cells) {
    return at(field, face % 2 == 0 ? cells : n_ - 1 - cells);
  }

  [[nodiscard]] Value on_face(const Value& given, int face) const {
    return given.each_part([&](const Expr& e) { return coordinates_.projected_on_face(e, face); });
  }

  // Newton's form of the parabola, of a lower degree if the axis is too short.
  Value extrapolated(std::size_t field, int face, double beyond) {
    const auto value = [&](Index cell) { return inside(field, face, std::min(cell, n_ - 1)); };
    const auto depth = [&](Index cell) { return depth_of_centre(grid_, face, cell); };
    const auto secant = [&](Index cell) {
      return (value(cell) - value(cell + 1)) * (1 / (depth(cell + 1) - depth(cell)));
    };
    const Value slope = secant(0);
    const Value bend = n_ > 2 ? slope - secant(1) : 0.0;
    const double reach = beyond + depth(0);
    return value(0) + slope * reach + bend * (reach * (beyond + depth(1)) / (depth(2) - depth(0)));
  }

  // At a depth of s cells, the cubic through the last two is value - slope s + a s^2 + b s^3. A
  // ghost differs from its image by twice the odd terms.
  Value clamped(std::size_t field, int face, Index image) {
    const FaceCondition& wall = conditions_.walls[field][face];
    const Value slope = on_face(wall.gradient, face) * grid_.spacing(axis_);
    const auto above_tangent = [&](Index cell) {
      return inside(field, face, cell) - on_face(wall.given, face) +
             slope * depth_of_centre(grid_, face, cell);
    };
    const Value b = above_tangent(1) * (4. / 9) - above_tangent(0) * 4.0;
    const double s = depth_of_centre(grid_, face, image);
    return inside(field, face, image) + (slope - b * (s * s)) * (2 * s);
  }

  // The value on the face of a field whose own condition reads no fields.
  Value known_on_face(std::size_t field, int face) {
    const FaceCondition& wall = conditions_.walls[field][face];
    if (wall.kind == FaceCondition::Kind::kExtrapolate) return extrapolated(field, face, 0);
    if (wall.kind != FaceCondition::Kind::kNeumann) return on_face(wall.given, face);
    return inside(field, face, 0) + on_face(wall.given, face) * (grid_.spacing(axis_) / 2);
  }

  Value robin_gradient(std::size_t field, int face) {
    const auto [gradients, is_new] = robin_gradients_.try_emplace(face);
    if (is_new) gradients->second = solve_robin(robin_unknowns(face), grid_.spacing(axis_) / 2);
    const int re = 2 * static_cast<int>(field);
    return {gradients->second.at(re), gradients->second.at(re + 1)};
  }

  std::map<int, RobinUnknown> robin_unknowns(int face) {
    Rewriter with_known([&](const Expr& node) -> std::optional<Expr> {
      if (node.op() != Op::kVariable) return std::nullopt;
      const std::size_t field = node.leaf().id / 2;
      if (conditions_.walls[field][face].is_robin()) return node;
      const Value known = known_on_face(field, face);
      return node.leaf().id % 2 == 0 ? known.re : known.im;
    });
    std::map<int, RobinUnknown> unknowns;
    for (int field = 0; field < std::ssize(conditions_.walls); ++field) {
      const FaceCondition& wall = conditions_.walls[field][face];
      if (!wall.is_robin()) continue;
      const Value cell = inside(field, face, 0);
      const Value gradient = on_face(wall.given, face).each_part(with_known);
      unknowns[2 * field] = {cell.re, gradient.re};
      unknowns[2 * field + 1] = {cell.im, gradient.im};
    }
    return unknowns;
  }

  const BoundaryFill& fill_;
  const Filler& filler_;
  const BoundaryConditions& conditions_;
  const Grid& grid_ = fill_.domain_->grid();
  int axis_ = filler_.axis;
  Index n_ = grid_.points[axis_];
  CellCoordinates coordinates_{grid_, conditions_.boundaries};
  std::map<int, std::map<int, Expr>> robin_gradients_;  // by face and variable
};

StencilKernelSpec BoundaryFill::describe(const Filler& filler,
                                         const BoundaryConditions& conditions) const {
  const Index n = domain_->grid().points[filler.axis];
  GhostFormulas formulas(*this, filler, conditions);
  KernelSpec spec{.name = "boundary_fill", .arithmetic = domain_->precision()};
  for (std::size_t field = filler.first_field; field < filler.first_field + filler.fields;
       ++field) {
    for (const int side : filler.sides) {
      for (int distance = 1; distance <= depth_; ++distance) {
        const Value ghost = formulas.at(field, side == 0 ? -distance : n - 1 + distance);
        spec.outputs.push_back(
            {ghost_of(field, side, distance), complex_[field] ? ghost : ghost.re});
      }
    }
  }
  return {spec};
}

// A Robin condition may read the last layer of a field that another launch serves.
void BoundaryFill::run(Filler& filler, std::span<const View> set, Bindings bindings) {
  Block block = domain_->block();
  for (std::size_t field = 0; field < complex_.size(); ++field) {
    for (const int side : filler.sides) {
      const View end = set[field]
                           .narrowed({}, filler.layer)
                           .shifted(filler.axis, side * (block.count[filler.axis] - 1));
      bindings.add(end_of(field, side), end);
      if (field < filler.first_field || field >= filler.first_field + filler.fields) continue;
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

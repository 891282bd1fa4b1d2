#include "solvers/heat/part_means.hpp"

#include <cmath>
#include <mutex>

#include "solvers/averaging/tiled_values.hpp"

namespace quench::heat {

namespace {

// The cells of the part that share a face with `cell`, or else an edge, or else a corner.
std::vector<Index3> nearest_in_part(PartCells& part, const Index3& cell, AxisSet axes) {
  std::vector<Index3> nearest;
  for (Index steps = 1; steps <= kAxes && nearest.empty(); ++steps) {
    for_each_cell(widened({cell, {1, 1, 1}}, axes, 1), [&](const Index3& other) {
      const auto apart = [&](int axis) { return std::abs(other[axis] - cell[axis]); };
      if (apart(0) + apart(1) + apart(2) == steps && part.has(other)) nearest.push_back(other);
    });
  }
  return nearest;
}

}  // namespace

Expr with_coordinate(const Expr& formula, int axis, double position) {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (!(node.uses().axes & axis_bit(axis))) return node;
    return node.op() == Op::kCoordinate ? std::optional<Expr>(position) : std::nullopt;
  })(formula);
}

Solid Solid::on_face(const Grid& grid, int face) const {
  constexpr double kJustInside = 1e-6;
  const int axis = face / 2;
  const double centre = grid.coordinate(axis, face % 2 == 0 ? 0 : grid.points[axis] - 1);
  const double wall = face % 2 == 0 ? grid.lower[axis] : grid.upper[axis];
  return {with_coordinate(shape, axis, wall + kJustInside * (centre - wall)),
          with_coordinate(part, axis, centre)};
}

bool PartCells::has(const Index3& cell) {
  signed char& known = known_[place_in(block_, cell)];
  if (known == kUnknown) {
    const std::optional<Index3> image = part_.cells().wrapped(cell);
    known = image && part_.at(centre_of(part_.cells().box_of(*image))) != 0 ? 1 : 0;
  }
  return known == 1;
}

double share_in_block(const CellBoxes& cells, const Block& own, AxisSet axes, const Index3& cell) {
  Block stood_for = own;
  for (const int axis : axes_in(axes)) {
    if (cell[axis] < own.first[axis] || cell[axis] >= own.first[axis] + own.count[axis]) return 0;
    stood_for = stood_for.slice(axis, cell[axis] - own.first[axis], 1);
  }
  return cells.measure(cells.box_of(stood_for)) / cells.measure(cells.box_of(cell));
}

void PartMeans::begin_stage() {
  earlier_ = std::exchange(known_, {});
  if (earlier_.empty()) merge_ = formula::merger();
}

std::optional<PartMeans::Mean> PartMeans::of(const Expr& support, const Expr& profile,
                                             const Solid& solid) {
  const std::array formulas{merge_(select(solid.shape, support, 0)), merge_(profile),
                            merge_(solid.part)};
  const Key key{formulas[0].identity(), formulas[1].identity(), formulas[2].identity()};
  if (auto kept = earlier_.extract(key)) known_.insert(std::move(kept));
  if (!known_.contains(key))
    known_.emplace(key, Entry{formulas, work_out(formulas[0], profile, solid)});
  return known_.at(key).mean;
}

Expr PartMeans::section(const Solid& solid, int axis) const {
  return work_out(solid.shape, 1, solid, axis_bit(axis)).value_or(Mean{1}).value;
}

std::optional<PartMeans::Mean> PartMeans::work_out(const Expr& support, const Expr& profile,
                                                   const Solid& solid, AxisSet flat) const {
  if ((support.uses().axes | profile.uses().axes) == 0) return std::nullopt;
  Quadrature quadrature(support, profile, cells_);
  if (!quadrature.cuts_cells() && !quadrature.is_unresolved()) return std::nullopt;
  if (own_.points() > 0) quadrature.follow_curves();
  const SpatialFormula part({solid.part}, cells_);
  const AxisSet merged = part.axes() & ~flat;
  const AxisSet axes = quadrature.integrand().axes() | part.axes();
  const auto box_of = [&](const Index3& cell) {
    constexpr double kBesideCentre = 0.5 + 1e-7;  // the centre may lie on a seam between two pieces
    Box box = cells_.box_of(cell);
    for (int axis = 0; axis < kAxes; ++axis) {
      if (flat & axis_bit(axis))
        box[axis] = Interval::point(box[axis].lower + kBesideCentre * box[axis].width());
    }
    return box;
  };

  Mean mean;
  std::mutex of_lost;
  const auto fill = [&](const Block& tile, TiledValues::Quantities& values) {
    Quadrature whole = quadrature;
    SpatialFormula mask = part;
    const Block around = widened(tile, merged, 2);
    if (!cells_.crosses_seam(around)) mask = mask.restricted_to(cells_.box_of(around));
    PartCells inside(std::move(mask), around);
    for_each_cell(
        whole, cells_, widened(tile, merged, 1), 0, [&](Quadrature& rule, const Index3& cell) {
          const std::optional<Index3> image = cells_.wrapped(cell);
          if (!image || (inside.has(cell) && !holds(tile, cell))) return;
          const double amount = rule.integral(box_of(*image));
          if (amount == 0) return;
          const std::vector<Index3> takers =
              inside.has(cell) ? std::vector{cell} : nearest_in_part(inside, cell, merged);
          for (const Index3& taker : takers) {
            if (!holds(tile, taker)) continue;
            values[0][place_in(tile, taker)] +=
                amount / static_cast<double>(takers.size()) / cells_.measure(box_of(taker));
          }
          if (!takers.empty() || !holds(tile, cell)) return;
          const std::scoped_lock lock(of_lost);
          mean.lost += std::fabs(amount) * share_in_block(cells_, own_, axes, cell);
        });
  };
  const auto is_needed = [&](const Block& block) {
    return cells_.meets_seam(block, merged) ||
           quadrature.differs_in(cells_.box_of(widened(block, merged, 1)));
  };
  mean.value = TiledValues{axes, {select(support, support * profile, 0)}, is_needed, fill}
                   .formulas(cells_, own_)
                   .front();
  return mean;
}

}  // namespace quench::heat

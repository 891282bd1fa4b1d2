#include "solvers/heat/averaging/part_means.hpp"

#include <cmath>
#include <mutex>

#include "solvers/averaging/tiled_values.hpp"

namespace quench::heat {

namespace {

// The steps to the cells of the part that share a face with `cell`, or else an edge, or else a
// corner.
std::vector<Index3> steps_to_part(PartCells& part, const Index3& cell, AxisSet axes) {
  std::vector<Index3> nearest;
  for (Index steps = 1; steps <= kAxes && nearest.empty(); ++steps) {
    for_each_cell(widened({.count = {1, 1, 1}}, axes, 1), [&](const Index3& step) {
      if (length_of(step) == steps && part.has(stepped(cell, step))) nearest.push_back(step);
    });
  }
  return nearest;
}

// Works out the means of one tile, and is then spent.
struct TileAverager {
  Quadrature quadrature;
  SpatialFormula part;
  std::optional<Lumping> lumping;
  AxisSet flat;  // along these axes, a cell is the plane through its centre

  // The axes along which an amount may pass to another cell.
  [[nodiscard]] AxisSet merged_axes() const {
    return (part.axes() & ~flat) | (lumping ? lumping->axes() : 0);
  }

  [[nodiscard]] Box box_of(const Index3& cell) const {
    constexpr double kBesideCentre = 0.5 + 1e-7;  // the centre may lie on a seam between two pieces
    Box box = part.cells().box_of(cell);
    for (const int axis : axes_in(flat))
      box[axis] = Interval::point(box[axis].lower + kBesideCentre * box[axis].width());
    return box;
  }

  // The cells that take the amount of `cell`, whose image within the grid is `image`.
  std::vector<Lumping::Share> takers_of(const Index3& cell, const Index3& image, bool is_cut,
                                        PartCells& inside) {
    std::vector<Lumping::Share> shares;
    if (!inside.has(cell)) {
      const std::vector<Index3> nearest = steps_to_part(inside, cell, part.axes() & ~flat);
      for (const Index3& step : nearest)
        shares.emplace_back(step, 1 / static_cast<double>(nearest.size()));
      return shares;
    }
    if (lumping && is_cut) {
      shares = lumping->shares_of(
          image, [&](const Index3& step) { return inside.has(stepped(cell, step)); });
    }
    if (shares.empty()) shares.emplace_back(Index3{}, 1);
    return shares;
  }

  // Calls lose(cell, amount) for each cell of the tile whose amount no cell takes.
  void fill(const Block& tile, std::vector<double>& means,
            const std::function<void(const Index3&, double)>& lose) {
    const CellBoxes& cells = part.cells();
    const Block around = widened(tile, merged_axes(), 2);
    if (!cells.crosses_seam(around)) {
      part.restrict_to(cells.box_of(around));
      if (lumping) lumping->restrict_to(cells.box_of(around));
    }
    PartCells inside(part, around);
    const auto add = [&](Quadrature& rule, const Index3& cell) {
      const std::optional<Index3> image = cells.wrapped(cell);
      if (!image) return;
      const bool is_cut = lumping && rule.differs_in(box_of(*image));
      if (!is_cut && !holds(tile, cell) && inside.has(cell)) return;
      const double amount = rule.integral(box_of(*image));
      if (amount == 0) return;
      const std::vector<Lumping::Share> shares = takers_of(cell, *image, is_cut, inside);
      for (const auto& [step, share] : shares) {
        if (const Index3 taker = stepped(cell, step); holds(tile, taker))
          means[place_in(tile, taker)] += amount * share / cells.measure(box_of(taker));
      }
      if (shares.empty() && holds(tile, cell)) lose(cell, amount);
    };
    for_each_cell(quadrature, cells, widened(tile, merged_axes(), 1), 0, add);
  }
};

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
  const auto at_wall = [&](const Expr& formula) {
    return with_coordinate(formula, axis, wall + kJustInside * (centre - wall));
  };
  Solid section{at_wall(shape), with_coordinate(part, axis, centre), conduction};
  if (std::optional<Conduction>& there = section.conduction) {
    std::ranges::transform(there->conductivity, there->conductivity.begin(), at_wall);
    there->material = at_wall(there->material);
  }
  return section;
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
                            merge_(solid.part),
                            merge_(solid.conduction ? solid.conduction->signature() : 0)};
  Key key{};
  std::ranges::transform(formulas, key.begin(), &Expr::identity);
  if (auto kept = earlier_.extract(key)) known_.insert(std::move(kept));
  if (!known_.contains(key))
    known_.emplace(key, Entry{formulas, work_out(formulas[0], profile, solid)});
  return known_.at(key).mean;
}

Expr PartMeans::section(const Solid& solid, int axis) const {
  return work_out(solid.shape, 1, {solid.shape, solid.part}, axis_bit(axis))
      .value_or(Mean{1})
      .value;
}

std::optional<PartMeans::Mean> PartMeans::work_out(const Expr& support, const Expr& profile,
                                                   const Solid& solid, AxisSet flat) const {
  if ((support.uses().axes | profile.uses().axes) == 0) return std::nullopt;
  Quadrature quadrature(support, profile, cells_);
  if (!quadrature.cuts_cells() && !quadrature.is_unresolved()) return std::nullopt;
  if (own_.points() > 0) quadrature.follow_curves();
  TileAverager averager{quadrature, SpatialFormula({solid.part}, cells_), std::nullopt, flat};
  if (solid.conduction)
    averager.lumping.emplace(*solid.conduction, solid.shape, select(support, support * profile, 0),
                             cells_);
  const AxisSet merged = averager.merged_axes();
  const AxisSet axes = quadrature.integrand().axes() | averager.part.axes() | merged;

  Mean mean;
  std::mutex of_lost;
  const auto fill = [&](const Block& tile, TiledValues::Quantities& values) {
    TileAverager(averager).fill(tile, values[0], [&](const Index3& cell, double amount) {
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

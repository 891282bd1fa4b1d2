#include "solvers/heat/averaging/face_conductivity.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/averaging/separation.hpp"
#include "solvers/averaging/tiled_values.hpp"
#include "solvers/heat/averaging/conduction_paths.hpp"
#include "solvers/heat/core/cell_geometry.hpp"

namespace quench::heat {

namespace {

// The coefficient in parallel of a law, on a face that no jump comes near.
Expr between_centres(const Product& law, const CellCoordinates& cells, int axis) {
  const Expr own = cells.at_centre(law.spatial());
  const Expr width = CellGeometry(cells).width(axis);
  return harmonic_mean(shifted(own, axis, -1), own, shifted(width, axis, -1), width);
}

Expr at_index(const Expr& formula, int axis, Index index) {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kIndex || node.uses().axes != axis_bit(axis)) return std::nullopt;
    return static_cast<double>(index);
  })(formula);
}

void average_conductivity(const Model& model, const Solid& solid, const CellCoordinates& cells,
                          const PartMeans& means, int axis, CutCells& cuts) {
  ConductionPaths lines(model, solid, axis, means.cells());
  const std::vector<Product>& laws = lines.laws();
  if (!lines.are_needed()) return;

  const std::size_t count = laws.size() > 1 ? 2 * laws.size() : 1;
  const auto fill = [&](const Block& tile, TiledValues::Quantities& values) {
    ConductionPaths whole = lines;
    for (std::vector<double>& quantity : values) std::ranges::fill(quantity, std::nan(""));
    for_each_cell(
        whole, means.cells(), tile, axis_bit(axis),
        [&](ConductionPaths& own, const Block& block) { return own.are_needed_below(block, axis); },
        [&](ConductionPaths& own, const Index3& cell) {
          const std::vector<double> coefficients = own.coefficients(cell, axis);
          for (std::size_t i = 0; i < count; ++i) values[i][place_in(tile, cell)] = coefficients[i];
        });
  };
  // NaN marks the faces that no jump comes near, whose formulas are placed already.
  const std::vector<Expr> unset(count, std::nan(""));
  const AxisSet walls = cells.has_box_face(2 * axis) ? axis_bit(axis) & lines.axes() : 0;
  const std::vector<Expr> tiled =
      TiledValues{lines.axes(), unset,
                  [&](const Block& block) { return lines.are_needed_in(block, axis); }, fill, walls}
          .formulas(means.cells(), means.own());
  const auto assembled = [&](std::optional<Index> wall) {
    FaceConductivity result;
    for (std::size_t i = 0; i < count; ++i) {
      const Expr stored = cells.at_centre(wall ? at_index(tiled[i], axis, *wall) : tiled[i]);
      const auto or_else = [&](const Expr& other) {
        return select(equal(stored, stored), stored, other);
      };
      if (i >= laws.size()) {
        result.series.push_back(or_else(0));
        continue;
      }
      result.laws.push_back(cells.at_centre(laws[i].rest));
      result.parallel.push_back(or_else(wall ? cells.at_centre(laws[i].spatial())
                                             : between_centres(laws[i], cells, axis)));
    }
    return result;
  };
  cuts.conductivity[axis] = assembled(std::nullopt);
  for (const int side : {0, 1}) {
    const Index points = cells.grid().points[axis];
    if (lines.are_needed_in(cells.grid().whole().slice(axis, side * (points - 1), 1), axis))
      cuts.wall_conductivity[2 * axis + side] = assembled(side * points);
  }
}

// Whether a gap in the solid cuts every line between the centres of two cells.
bool is_severed(SpatialFormula& shape, std::span<const Box> halves, int axis) {
  const auto meets_gap = [&](const Point& line) {
    return std::ranges::any_of(halves, [&](const Box& half) {
      const auto [from, to] = segment_through(half, axis, line);
      const std::vector<SpatialFormula::Crossing> ends = shape.ends_of_pieces(from, to);
      double begin = 0;
      return std::ranges::any_of(ends, [&](const SpatialFormula::Crossing& end) {
        return shape.at(between(from, to, (std::exchange(begin, end.at) + end.at) / 2)) == 0;
      });
    });
  };
  return meets_gap(centre_of(halves.back())) &&
         std::ranges::all_of(subdivided(halves.back(), shape.axes() & ~axis_bit(axis), 2),
                             meets_gap, centre_of);
}

// 0 on the lower faces that a gap severs between two cells of the part, and 1 on the others.
Expr unsevered(const Solid& solid, const PartMeans& means, int axis) {
  const CellBoxes& cells = means.cells();
  SpatialFormula shape({solid.shape}, cells);
  const SpatialFormula part({solid.part}, cells);
  if (!(shape.axes() & axis_bit(axis))) return 1;
  const auto fill = [&](const Block& tile, TiledValues::Quantities& values) {
    const Block around = widened(tile, axis_bit(axis), 1);
    std::array own{shape, part};
    for (SpatialFormula& formula : own) {
      if (!cells.crosses_seam(around)) formula = formula.restricted_to(cells.box_of(around));
    }
    PartCells inside(own[1], around);
    for_each_cell(tile, [&](const Index3& cell) {
      Index3 below = cell;
      --below[axis];
      const bool is_cut = inside.has(cell) && inside.has(below) &&
                          jumps_near(own[0], {cell, {1, 1, 1}}, axis) &&
                          is_severed(own[0], halves_beside(cells, cell, axis), axis);
      values[0][place_in(tile, cell)] = is_cut ? 0 : 1;
    });
  };
  const auto is_needed = [&](const Block& block) { return jumps_near(shape, block, axis); };
  return TiledValues{shape.axes(), {1}, is_needed, fill}.formulas(cells, means.own()).front();
}

}  // namespace

Expr harmonic_mean(const Expr& a, const Expr& b, const Expr& width_a, const Expr& width_b) {
  if (a.identity() == b.identity()) return a;
  const Expr least = min(a, b);
  const Expr mean = width_a.is(1) && width_b.is(1)
                        ? 2 * least * (max(a, b) / (a + b))
                        : (width_a + width_b) / (width_a / a + width_b / b);
  return select(Expr::apply(Op::kLessEqual, least, 0), 0, mean);
}

std::optional<Expr> section_conductivity(const Model& model, const Solid& solid,
                                         const CellCoordinates& cells, const PartMeans& means,
                                         int axis) {
  ConductionPaths lines(model, solid, axis, means.cells());
  if (!lines.are_needed()) return std::nullopt;
  const auto is_cut = [&](ConductionPaths& own, const Block& block) {
    return own.are_needed_in(block, axis);
  };
  const auto fill = [&](const Block& tile, TiledValues::Quantities& values) {
    ConductionPaths whole = lines;
    for (std::vector<double>& quantity : values) std::ranges::fill(quantity, std::nan(""));
    for_each_cell(whole, means.cells(), tile, axis_bit(axis), is_cut,
                  [&](ConductionPaths& own, const Index3& cell) {
                    for (std::size_t law = 0; const double mean : own.section_means(cell, axis))
                      values[law++][place_in(tile, cell)] = mean;
                  });
  };
  const std::vector<Expr> tiled =
      TiledValues{lines.axes(), std::vector<Expr>(lines.laws().size(), std::nan("")),
                  [&](const Block& block) { return is_cut(lines, block); }, fill}
          .formulas(means.cells(), means.own());
  Expr sum = 0;
  for (auto stored = tiled.begin(); const Product& law : lines.laws()) {
    const Expr mean = select(non_finite(*stored), law.spatial(), *stored);
    sum = sum + select(mean, mean * law.rest, 0);
    ++stored;
  }
  return cells.at_centre(sum);
}

void average_faces(const Model& model, const Solid& solid, const CellCoordinates& cells,
                   const PartMeans& means, const SlantedEdges& edges, CutCells& cuts) {
  const Expr material = cells.at_centre(model.material);
  for (int axis = 0; axis < cells.grid().dimensions; ++axis) {
    average_conductivity(model, solid, cells, means, axis, cuts);
    cuts.has_averaged_materials |= cuts.conductivity[axis].has_value() || !model.contacts.empty();
    if (!is_spatial(model.material))
      cuts.contact[axis] = model.contact_between(shifted(material, axis, -1), material);
    if (cuts.volume_fraction.is_constant()) continue;
    // A face carries the flow of all that its two cells stand for, where the surface runs along the
    // axis. If some of the surface is slanted, equal volume fractions show where that is so.
    // stretch_faces() sees to the rest.
    constexpr double kAlike = 1e-6;
    if (SpatialFormula({solid.shape}, means.cells()).curved_axes() & axis_bit(axis)) {
      const Expr below = shifted(cuts.volume_fraction, axis, -1);
      const Expr mean = (below + cuts.volume_fraction) / 2;
      const Expr runs_along = less(abs(below - cuts.volume_fraction), kAlike * mean) *
                              less(abs(edges.normal[axis]), kAlike);
      cuts.aperture[axis] = select(runs_along, mean, edges.thickness[axis]);
    } else {
      cuts.section[axis] = cells.at_centre(means.section(solid, axis));
      cuts.aperture[axis] =
          harmonic_mean(shifted(cuts.section[axis], axis, -1), cuts.section[axis]);
    }
    cuts.aperture[axis] = cuts.aperture[axis] * cells.at_centre(unsevered(solid, means, axis));
  }
}

}  // namespace quench::heat

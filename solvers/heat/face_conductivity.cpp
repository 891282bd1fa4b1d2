#include "solvers/heat/face_conductivity.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/averaging/separation.hpp"
#include "solvers/averaging/tiled_values.hpp"
#include "solvers/heat/cell_geometry.hpp"

namespace quench::heat {

namespace {

// The halves of the cells on either side of a cell's lower face. A wall has only one.
std::vector<Box> halves_beside(const CellBoxes& cells, Index3 cell, int axis) {
  std::vector<Box> halves;
  --cell[axis];
  for (const int half : {1, 0}) {
    if (const auto image = cells.wrapped(cell))
      halves.push_back(halves_of(cells.box_of(*image), axis)[half]);
    ++cell[axis];
  }
  return halves;
}

// The segment along an axis through a half cell, at the place of `line` along the other axes.
std::array<Point, 2> segment_through(const Box& half, int axis, const Point& line) {
  std::array ends{line, line};
  ends[0][axis] = half[axis].lower;
  ends[1][axis] = half[axis].upper;
  return ends;
}

// Whether a jump may lie within the block's cells, or on the faces below them.
bool jumps_near(SpatialFormula& formula, const Block& block, int axis) {
  const CellBoxes& cells = formula.cells();
  return cells.meets_seam(block, formula.axes() & axis_bit(axis)) ||
         formula.jumps_in(cells.box_of(widened(block, axis_bit(axis), 1)));
}

// Integrates the resistivity along the lines between two centres. Each thread needs its own copy.
class Lines {
 public:
  // The last law must be 1 if there are contacts.
  Lines(const Model& model, const Solid& solid, const std::vector<Product>& laws,
        const CellBoxes& cells, bool has_contacts)
      : laws_(laws.size()),
        formula_(roots_of(laws, solid, has_contacts ? model.material : 0), cells) {
    if (has_contacts) contacts_ = model.contacts;
    for (const Product& law : laws) {
      const Expr support = solid.shape * law.support;
      cuts_cells_ |= SpatialFormula({select(support, law.spatial(), 0)}, cells).cuts_cells() &&
                     !(law.support * law.profile).is_constant();
      const Quadrature& resistivity = resistivities_.emplace_back(support, 1 / law.profile, cells);
      is_unresolved_ |=
          resistivity.is_unresolved() || Quadrature(support, law.profile, cells).is_unresolved();
    }
    constexpr int kMostHalvings = 3;
    lines_across_ =
        1 << (is_unresolved_ ? kMostHalvings : formula_.halvings_for_curves(kMostHalvings));
  }

  [[nodiscard]] bool are_needed() const {
    return cuts_cells_ || is_unresolved_ || !contacts_.empty();
  }
  [[nodiscard]] AxisSet axes() const { return formula_.axes(); }
  bool are_needed_in(const Block& block, int axis) {
    const Box box = formula_.cells().box_of(widened(block, axis_bit(axis), 1));
    return jumps_near(formula_, block, axis) ||
           std::ranges::any_of(resistivities_, [&](Quadrature& rule) {
             return is_unresolved_ && !rule.integrand().over(box).range.is_point();
           });
  }
  void restrict_to(const Box& box) { formula_ = formula_.restricted_to(box); }

  // The coefficients of FaceConductivity: those in parallel, and then those in series.
  std::vector<double> coefficients(const Index3& cell, int axis) {
    const std::vector<Box> halves = halves_beside(formula_.cells(), cell, axis);
    std::vector<double> sums(2 * laws_);
    double all = 0;
    double mixed = 0;
    for (const Box& section : sections_of(halves, axis)) {
      const double weight = formula_.cells().measure(section);
      const std::vector<double> resistivity = trace(halves, axis, centre_of(section));
      const auto present = std::ranges::count_if(resistivity, [](double r) { return r != 0; });
      all += present > 0 ? weight : 0;
      mixed += present > 1 ? weight : 0;
      for (std::size_t law = 0; law < laws_; ++law) {
        if (resistivity[law] != 0 && present == 1) sums[law] += weight / resistivity[law];
        if (present > 1) sums[laws_ + law] += weight * resistivity[law];
      }
    }
    for (std::size_t law = 0; law < laws_ && all > 0; ++law) {
      sums[law] /= all;
      if (mixed > 0) sums[laws_ + law] *= all / (mixed * mixed);
    }
    return sums;
  }

 private:
  // Each law's support and profile, the solid, and the material's number.
  static std::vector<Expr> roots_of(const std::vector<Product>& laws, const Solid& solid,
                                    const Expr& material) {
    std::vector<Expr> roots;
    for (const Product& law : laws) roots.insert(roots.end(), {law.support, law.spatial()});
    roots.insert(roots.end(), {solid.shape, material});
    return roots;
  }

  // The face, cut into parts that one line each can stand for.
  std::vector<Box> sections_of(std::span<const Box> halves, int axis) {
    Box face = halves.back();
    face[axis] = Interval::point(centre_of(face)[axis]);
    const bool is_cut =
        std::ranges::any_of(halves, [&](const Box& half) { return formula_.jumps_in(half); });
    if (!is_cut && !is_unresolved_) return {face};
    std::vector<Box> sections;
    for (const Box& part : formula_.cut_at_planes(face)) {
      const AxisSet divided = is_unresolved_ ? formula_.axes() : formula_.curved_axes();
      std::ranges::copy(subdivided(part, divided, lines_across_), std::back_inserter(sections));
    }
    return sections;
  }

  // For each law, the mean along the line of 1 / profile, over the solid that the line meets.
  std::vector<double> trace(std::span<const Box> halves, int axis, const Point& line) {
    std::vector<double> resistances(laws_);
    double length = 0;
    std::optional<double> last_material;
    for (const Box& half : halves) {
      const auto [from, to] = segment_through(half, axis, line);
      std::vector<SpatialFormula::Crossing> ends = formula_.crossings(from, to);
      ends.push_back({1});
      SpatialFormula::Crossing begin{0, axis};
      for (const SpatialFormula::Crossing& end : ends) {
        Box piece{Interval::point(line[0]), Interval::point(line[1]), Interval::point(line[2])};
        piece[axis] = {between(from, to, begin.at)[axis], between(from, to, end.at)[axis]};
        const SpatialFormula::Crossing entry = std::exchange(begin, end);
        formula_.at(centre_of(piece));
        const double material = formula_[2 * laws_ + 1];
        if (formula_[2 * laws_] == 0) continue;
        length += piece[axis].width();
        add_piece(piece, piece[axis].width(), resistances);
        const double contact = resistance_between(last_material.value_or(material), material);
        // The line carries only its component of the flux through a slanted contact.
        constexpr double kLeastCosine = 0.02;
        if (contact > 0)
          resistances.back() +=
              contact / std::max(formula_.normal_at(entry, from, to)[axis], kLeastCosine);
        last_material = material;
      }
    }
    for (double& resistance : resistances) resistance = length > 0 ? resistance / length : 0;
    return resistances;
  }

  // The formula must have been evaluated at the centre of the piece.
  void add_piece(const Box& piece, double length, std::vector<double>& resistances) {
    for (std::size_t law = 0; law < laws_; ++law) {
      const double profile = formula_[2 * law + 1];
      if (formula_[2 * law] == 0 || std::isnan(profile)) continue;
      const bool is_rough = resistivities_[law].is_unresolved() && profile > 0;
      resistances[law] +=
          length * (is_rough ? resistivities_[law].mean(piece) : 1 / std::fabs(profile));
    }
  }

  [[nodiscard]] double resistance_between(double first, double second) const {
    for (const Contact& contact : contacts_) {
      const auto [a, b] = contact.between;
      if ((a == first && b == second) || (a == second && b == first)) return contact.resistance;
    }
    return 0;
  }

  std::size_t laws_;
  SpatialFormula formula_;
  std::vector<Quadrature> resistivities_;
  std::vector<Contact> contacts_;
  bool cuts_cells_ = false;
  bool is_unresolved_ = false;
  int lines_across_ = 1;
};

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
  const bool has_contacts = !model.contacts.empty() && is_spatial(model.material);
  std::vector<Product> laws = separate_laws(model.conductivity[axis].value.re);
  const auto is_plain = [](const Product& law) { return law.rest.is(1); };
  if (has_contacts && std::ranges::none_of(laws, is_plain)) laws.push_back({.support = 0});
  if (has_contacts) std::swap(*std::ranges::find_if(laws, is_plain), laws.back());
  Lines lines(model, solid, laws, means.cells(), has_contacts);
  if (!lines.are_needed()) return;

  const std::size_t count = laws.size() > 1 ? 2 * laws.size() : 1;
  const auto fill = [&](const Block& tile, TiledValues::Quantities& values) {
    Lines own = lines;
    const Block around = widened(tile, axis_bit(axis), 1);
    if (!means.cells().meets_seam(tile, axis_bit(axis)))
      own.restrict_to(means.cells().box_of(around));
    for_each_cell(tile, [&](const Index3& cell) {
      const std::vector<double> coefficients = own.coefficients(cell, axis);
      for (std::size_t i = 0; i < count; ++i) values[i][place_in(tile, cell)] = coefficients[i];
    });
  };
  // NaN marks the cells of the other tiles, whose formulas are placed already.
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
  for (const int side : {0, 1})
    cuts.wall_conductivity[2 * axis + side] = assembled(side * cells.grid().points[axis]);
}

// Whether a gap in the solid cuts every line between the centres of two cells.
bool is_severed(SpatialFormula& shape, std::span<const Box> halves, int axis) {
  const auto meets_gap = [&](const Point& line) {
    return std::ranges::any_of(halves, [&](const Box& half) {
      const auto [from, to] = segment_through(half, axis, line);
      std::vector<SpatialFormula::Crossing> ends = shape.crossings(from, to);
      ends.push_back({1});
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
      if (!cells.meets_seam(tile, axis_bit(axis)))
        formula = formula.restricted_to(cells.box_of(around));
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

void average_faces(const Model& model, const Solid& solid, const CellCoordinates& cells,
                   const PartMeans& means, CutCells& cuts) {
  const Expr material = cells.at_centre(model.material);
  for (int axis = 0; axis < cells.grid().dimensions; ++axis) {
    average_conductivity(model, solid, cells, means, axis, cuts);
    cuts.has_averaged_materials |= cuts.conductivity[axis].has_value() || !model.contacts.empty();
    if (!is_spatial(model.material))
      cuts.contact[axis] = model.contact_between(shifted(material, axis, -1), material);
    if (cuts.filling.is_constant()) continue;
    // Two cells are filled alike where the surface runs along the axis, and the face between them
    // then carries the flow of all that they stand for. Across a slanted surface whole faces are
    // the more accurate, because the staircase's flows then cancel.
    constexpr double kAlike = 1e-3;
    const Expr below = shifted(cuts.filling, axis, -1);
    const Expr mean = (below + cuts.filling) / 2;
    cuts.aperture[axis] = select(less(abs(below - cuts.filling), kAlike * mean), mean, 1) *
                          cells.at_centre(unsevered(solid, means, axis));
  }
}

}  // namespace quench::heat

#include "solvers/heat/averaging/conduction_paths.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace quench::heat {

namespace {

std::vector<Expr> roots_of(const std::vector<Product>& laws, const Solid& solid,
                           const Expr& material) {
  std::vector<Expr> roots;
  for (const Product& law : laws) roots.insert(roots.end(), {law.support, law.spatial()});
  roots.insert(roots.end(), {solid.shape, material});
  return roots;
}

std::vector<Product> laws_of(const Expr& conductivity, bool has_contacts) {
  std::vector<Product> laws = separate_laws(conductivity);
  const auto is_plain = [](const Product& law) { return law.rest.is(1); };
  if (has_contacts && std::ranges::none_of(laws, is_plain)) laws.push_back({.support = 0});
  if (has_contacts) std::swap(*std::ranges::find_if(laws, is_plain), laws.back());
  return laws;
}

}  // namespace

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

std::array<Point, 2> segment_through(const Box& half, int axis, const Point& line) {
  std::array ends{line, line};
  ends[0][axis] = half[axis].lower;
  ends[1][axis] = half[axis].upper;
  return ends;
}

bool jumps_near(SpatialFormula& formula, const Block& block, int axis) {
  const CellBoxes& cells = formula.cells();
  return cells.meets_seam(block, formula.axes() & axis_bit(axis)) ||
         formula.jumps_in(cells.box_of(widened(block, axis_bit(axis), 1)));
}

ConductionPaths::ConductionPaths(const Model& model, const Solid& solid, int axis,
                                 const CellBoxes& cells)
    : contacts_(is_spatial(model.material) ? model.contacts : std::vector<Contact>()),
      products_(laws_of(model.conductivity[axis].value.re, !contacts_.empty())),
      formula_(roots_of(products_, solid, contacts_.empty() ? 0 : model.material), cells) {
  for (const Product& law : products_) {
    const Expr support = solid.shape * law.support;
    cuts_cells_ |=
        !law.spatial().is_constant() && SpatialFormula({law.spatial()}, cells).cuts_cells();
    std::optional<Quadrature>& resistivity = resistivities_.emplace_back();
    if (is_piecewise_constant(law.profile)) continue;
    resistivity.emplace(support, 1 / law.profile, cells);
    if (!resistivity->is_unresolved() && !Quadrature(support, law.profile, cells).is_unresolved())
      resistivity.reset();
    is_unresolved_ |= resistivity.has_value();
  }
  constexpr int kMostHalvings = 4;
  if (is_unresolved_) {
    lines_across_ = 1 << (kMostHalvings - 1);
  } else if (formula_.has_curve_along(axis)) {
    lines_across_ = 1 << formula_.halvings_for_curves(kMostHalvings);
  }
}

bool ConductionPaths::are_needed_in(const Block& block, int axis) {
  const Box box = formula_.cells().box_of(widened(block, axis_bit(axis), 1));
  const auto varies = [&](std::optional<Quadrature>& rule) {
    return rule && !rule->integrand().over(box).range.is_point();
  };
  return jumps_near(formula_, block, axis) ||
         (is_unresolved_ && std::ranges::any_of(resistivities_, varies));
}

// The lines run from centre to centre, and a jump on a centre counts.
bool ConductionPaths::are_needed_below(const Block& block, int axis) {
  constexpr double kMargin = 1e-3;
  const CellBoxes& cells = formula_.cells();
  const Index last = block.count[axis] - 1;
  if (is_unresolved_ || block.first[axis] == 0 ||
      block.first[axis] + last >= cells.grid().points[axis])
    return are_needed_in(block, axis);
  const Interval below = cells.box_of(block.slice(axis, -1, 1))[axis];
  Box box = cells.box_of(block.slice(axis, last, 1));
  box[axis] = {std::lerp(below.lower, below.upper, 0.5 - kMargin),
               std::lerp(box[axis].lower, box[axis].upper, 0.5 + kMargin)};
  return formula_.jumps_in(box);
}

std::vector<ConductionPaths::Piece> ConductionPaths::Path::barriers() const {
  std::vector<Piece> found;
  std::ranges::copy_if(pieces, std::back_inserter(found), [&](const Piece& piece) {
    return piece.length == 0 ||
           std::ranges::all_of(std::array{pieces.front(), pieces.back()}, [&](const Piece& end) {
             return piece.law != end.law ||
                    piece.resistance * end.length > 2 * end.resistance * piece.length;
           });
  });
  return found;
}

std::vector<double> ConductionPaths::Path::mean_resistivities(std::size_t laws) const {
  std::vector<double> means(laws);
  double length = 0;
  for (const Piece& piece : pieces) length += piece.length;
  for (const Piece& piece : pieces) means[piece.law] += length > 0 ? piece.resistance / length : 0;
  return means;
}

void ConductionPaths::extend(Path& path, const Point& from, const Point& to,
                             std::optional<double> radius) {
  const auto narrowing = [&](double at) {
    const auto area = [&](double x) { return formula_.cells().measure({Interval::point(x)}); };
    return radius ? area(*radius) / area(between(from, to, at)[0]) : 1;
  };
  const Point way{to[0] - from[0], to[1] - from[1], to[2] - from[2]};
  const double length = distance_between(from, to);
  const std::vector<SpatialFormula::Crossing> ends = formula_.ends_of_pieces(from, to);
  SpatialFormula::Crossing begin{0};
  for (const SpatialFormula::Crossing& end : ends) {
    const SpatialFormula::Crossing entry = std::exchange(begin, end);
    formula_.at(between(from, to, (entry.at + end.at) / 2));
    if (formula_[2 * laws_] == 0) continue;
    const double material = formula_[2 * laws_ + 1];
    std::size_t law = 0;
    while (law + 1 < laws_ && formula_[2 * law] == 0) ++law;
    const double profile = formula_[2 * law + 1];
    if (std::isnan(profile)) continue;
    Piece piece{law, 1 / std::fabs(profile), (end.at - entry.at) * length};
    if (std::optional<Quadrature>& rough = resistivities_[law]; rough && profile > 0)
      piece.resistance =
          rough->mean(box_around(between(from, to, entry.at), between(from, to, end.at)));
    piece.resistance *= piece.length * narrowing((entry.at + end.at) / 2);

    const double contact = contact_resistance(
        contacts_, std::exchange(path.last_material, material).value_or(material), material);
    if (contact > 0) {
      // A line carries only its component of the flux through a slanted contact.
      constexpr double kLeastCosine = 0.01;
      const Point normal = formula_.normal_at(entry, from, to);
      const double cosine = dot(normal, way) / length;
      path.pieces.push_back(
          {laws_ - 1, contact * narrowing(entry.at) / std::max(cosine, kLeastCosine), 0});
    }
    path.pieces.push_back(piece);
  }
}

// A centre may lie on a contact. All lines then give it the material that lies just beyond it in
// one direction, so that the contact counts on exactly one of them.
void ConductionPaths::add_centre(Path& path, Point centre) {
  if (contacts_.empty()) return;
  for (int axis = 0; axis < kAxes; ++axis)
    centre[axis] += kOffCentre[axis] * formula_.cells().grid().spacing(axis);
  formula_.at(centre);
  if (formula_[2 * laws_] == 0) return;
  const double material = formula_[2 * laws_ + 1];
  const double contact = contact_resistance(
      contacts_, std::exchange(path.last_material, material).value_or(material), material);
  if (contact > 0) path.pieces.push_back({laws_ - 1, contact, 0});
}

ConductionPaths::Path ConductionPaths::path_along(std::span<const Box> halves, int axis,
                                                  const Point& line) {
  // The only half at a wall begins or ends on it.
  const Grid& grid = formula_.cells().grid();
  const bool is_lower_wall = halves.size() == 1 && halves.front()[axis].lower == grid.lower[axis];
  const double face = is_lower_wall ? halves.front()[axis].lower : halves.front()[axis].upper;
  Path path;
  if (!is_lower_wall) add_centre(path, segment_through(halves.front(), axis, line)[0]);
  for (const Box& half : halves) {
    const auto [from, to] = segment_through(half, axis, line);
    extend(path, from, to, axis == 0 && face > 0 ? std::optional(face) : std::nullopt);
  }
  if (halves.size() == 2 || is_lower_wall)
    add_centre(path, segment_through(halves.back(), axis, line)[1]);
  return path;
}

std::vector<double> ConductionPaths::resistivities_from(const Point& centre, const Point& to) {
  Path path;
  add_centre(path, centre);
  extend(path, centre, to, to[0] > 0 && to[0] != centre[0] ? std::optional(to[0]) : std::nullopt);
  return path.mean_resistivities(laws_);
}

// Whether the way from either centre to the line crosses a barrier. If neither does, the line is a
// true bridge, such as a via.
bool ConductionPaths::is_behind_barrier(std::span<const Box> halves, int axis, const Point& line) {
  constexpr double kJustWithin = 1e-6;
  for (const int side : {0, 1}) {
    const auto end_of = [&](const Point& place) {
      const auto [from, to] =
          segment_through(side == 0 ? halves.front() : halves.back(), axis, place);
      return between(from, to, side == 0 ? kJustWithin : 1 - kJustWithin);
    };
    Path leg;
    extend(leg, end_of(centre_of(halves.back())), end_of(line));
    if (!leg.barriers().empty()) return true;
  }
  return false;
}

// The face, cut into parts that one line each can stand for.
std::vector<Box> ConductionPaths::sections_of(std::span<const Box> halves, int axis) {
  Box face = halves.back();
  face[axis] = Interval::point(centre_of(face)[axis]);
  const auto is_cut = [&](const Box& half) { return formula_.jumps_in(half); };
  AxisSet curved = 0;
  for (const Box& half : halves) curved |= formula_.curved_axes_in(half);
  if (curved & axis_bit(axis)) {
    for (const int other : axes_in(curved)) face[other] = Interval::point(centre_of(face)[other]);
    return formula_.cut_at_planes(face);
  }
  if (!is_unresolved_ && std::ranges::none_of(halves, is_cut)) return {face};
  const AxisSet divided = is_unresolved_ ? formula_.axes() : formula_.curved_axes();
  std::vector<Box> sections;
  for (const Box& part : formula_.cut_at_planes(face))
    std::ranges::copy(subdivided(part, divided, lines_across_), std::back_inserter(sections));
  return sections;
}

std::vector<double> ConductionPaths::section_means(const Index3& cell, int axis) {
  std::vector<double> means(laws_);
  double all = 0;
  const Box whole = formula_.cells().box_of(cell);
  for (const Box& section : sections_of({&whole, 1}, axis)) {
    formula_.at(centre_of(section));
    if (formula_[2 * laws_] == 0) continue;
    const double weight = formula_.cells().measure(section);
    all += weight;
    for (std::size_t law = 0; law < laws_; ++law) means[law] += weight * formula_[2 * law + 1];
  }
  for (double& mean : means) mean /= all;
  return means;
}

std::vector<double> ConductionPaths::coefficients(const Index3& cell, int axis) {
  const std::vector<Box> halves = halves_beside(formula_.cells(), cell, axis);
  const Path central = path_along(halves, axis, centre_of(halves.back()));
  const std::vector<Piece> barriers = central.barriers();
  const std::vector<Box> sections = sections_of(halves, axis);
  std::vector<double> sums(2 * laws_);
  double all = 0;
  double mixed = 0;
  for (const Box& section : sections) {
    const double weight = formula_.cells().measure(section);
    Path path = sections.size() == 1 ? central : path_along(halves, axis, centre_of(section));
    if (!barriers.empty() && !path.pieces.empty() && path.barriers().empty() &&
        is_behind_barrier(halves, axis, centre_of(section)))
      path.pieces.insert(path.pieces.end(), barriers.begin(), barriers.end());
    const std::vector<double> resistivity = path.mean_resistivities(laws_);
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

}  // namespace quench::heat

#include "solvers/heat/averaging/lumping.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "solvers/averaging/separation.hpp"

namespace quench::heat {

namespace {

// The roots of Lumping's formula. kConductivities is the first of one for each axis.
enum LumpingRoot : std::uint8_t { kMeanConductivity, kDensity, kMaterial, kConductivities };

// Conductivities within this factor count as alike. Sharing between them would only blur a source.
constexpr double kAlike = 2;

std::vector<Expr> lumping_roots(const Conduction& conduction, const Expr& shape,
                                const Expr& density) {
  const auto& [x, y, z] = conduction.conductivity;
  return {select(shape, (x + y + z) / kAxes, 0), density, conduction.material, x, y, z};
}

}  // namespace

std::optional<Conduction> Conduction::of(const Model& model, const Clock& clock) {
  Conduction found;
  for (int axis = 0; axis < kAxes; ++axis) {
    // An axis that the grid lacks conducts like the first.
    const Expr& k = model.conductivity[axis].value.re;
    found.conductivity[axis] = k.is(0) ? found.conductivity[0] : at_typical_state(frozen(k, clock));
  }
  if (!model.contacts.empty() && is_spatial(model.material)) {
    found.material = model.material;
    found.contacts = model.contacts;
  }
  const bool jumps = std::ranges::any_of(formula::post_order(found.conductivity), can_jump);
  if (!std::ranges::all_of(found.conductivity, is_spatial) || (!jumps && found.contacts.empty()))
    return std::nullopt;
  return found;
}

Expr Conduction::signature() const {
  Expr all = material;
  for (const Expr& k : conductivity) all = max(all * Expr::variable(kTemperature), k);
  for (const auto& [between, resistance, origin] : contacts)
    all = max(max(max(all, between[0]), between[1]), resistance);
  return all;
}

Lumping::Lumping(const Conduction& conduction, const Expr& shape, const Expr& density,
                 const CellBoxes& cells)
    : contacts_(conduction.contacts), formula_(lumping_roots(conduction, shape, density), cells) {}

double Lumping::conductivity_at(const Point& point) {
  const double k = formula_.at(point);
  return k > 0 ? k : 0;
}

// The cell's own centre comes first. No way leads across a periodic seam.
std::vector<Lumping::Centre> Lumping::centres_around(
    const Index3& cell, const std::function<bool(const Index3&)>& takes) {
  const CellBoxes& cells = formula_.cells();
  std::vector<Centre> centres;
  for_each_cell(widened({.count = {1, 1, 1}}, axes(), 1), [&](const Index3& step) {
    const Index3 other = stepped(cell, step);
    if (!holds(cells.grid().whole(), other) || !takes(step)) return;
    const Point at = centre_of(cells.box_of(other));
    centres.push_back({step, at, conductivity_at(at)});
    if (step == Index3{}) std::swap(centres.front(), centres.back());
  });
  return centres;
}

// A cell of the best conductor around keeps all, unless it holds a contact or a thin barrier.
bool Lumping::keeps_all(const Box& box, std::span<const Centre> centres) {
  const auto [poorest, best] = std::ranges::minmax(centres, {}, &Centre::conductivity);
  return contacts_.empty() && best.conductivity <= kAlike * centres.front().conductivity &&
         poorest.conductivity <= kAlike * formula_.over(box).range.lower;
}

// Where a curved jump cuts the box, the stretches of one line across it stand for the whole.
void Lumping::add_pieces(const Box& box, std::vector<Piece>& pieces) {
  for (const Box& part : formula_.cut_at_planes(box)) {
    Point from = centre_of(part);
    Point to = from;
    std::vector<SpatialFormula::Crossing> ends;
    if (formula_.curved_axes_in(part) != 0) {
      const int axis = formula_.axis_across(part);
      from[axis] = part[axis].lower;
      to[axis] = part[axis].upper;
      ends = formula_.crossings(from, to);
    }
    ends.push_back({1});
    for (double begin = 0; const SpatialFormula::Crossing& end : ends) {
      const Point middle = between(from, to, std::midpoint(begin, end.at));
      formula_.at(middle);
      const double amount = std::fabs(formula_[kDensity]) * formula_.cells().measure(part) *
                            (end.at - std::exchange(begin, end.at));
      if (amount > 0 && std::isfinite(amount)) pieces.push_back({middle, amount});
    }
  }
}

// The pieces of the centre's own material count as one, whose middle is the centre if it fills the
// cell. A sliver may need more lines to be found.
std::vector<Lumping::Piece> Lumping::pieces_of(const Box& box) {
  constexpr int kMostParts = 16;  // along an axis
  std::vector<Piece> pieces;
  for (int parts = 2; parts <= kMostParts && pieces.empty(); parts *= 2) {
    for (const Box& part : subdivided(box, parts == 2 ? axes() : formula_.curved_axes(), parts))
      add_pieces(part, pieces);
  }
  const Point centre = centre_of(box);
  const double own_conductivity = conductivity_at(centre);
  const double own_material = formula_[kMaterial];
  Piece own{centre, 0};
  std::erase_if(pieces, [&](const Piece& piece) {
    const double k = conductivity_at(piece.at);
    if (k > kAlike * own_conductivity || own_conductivity > kAlike * k ||
        formula_[kMaterial] != own_material)
      return false;
    own.amount += piece.amount;
    own.at = between(own.at, piece.at, piece.amount / own.amount);
    return true;
  });
  if (own.amount > 0) pieces.push_back(own);
  return pieces;
}

// The thermal resistance of a straight line, for each unit of area. It is infinite across a gap in
// the solid.
double Lumping::resistance_between(const Point& from, const Point& to) {
  const double length = distance_between(from, to);
  const std::vector<SpatialFormula::Crossing> ends = formula_.ends_of_pieces(from, to);
  double sum = 0;
  std::optional<double> last_material;
  for (double begin = 0; const SpatialFormula::Crossing& end : ends) {
    if (conductivity_at(between(from, to, std::midpoint(begin, end.at))) == 0)
      return Interval::all().upper;
    const double stretch = (end.at - std::exchange(begin, end.at)) / length;
    for (const int axis : axes_in(axes())) {
      const double way = to[axis] - from[axis];
      if (way != 0) sum += stretch * way * way / formula_[kConductivities + axis];
    }
    const double material = formula_[kMaterial];
    sum += contact_resistance(contacts_, std::exchange(last_material, material).value_or(material),
                              material);
  }
  return sum;
}

// Marks the centres to which the resistance from a point is worked out, which is costly. They are
// those around the point, and without a contact or a barrier only the nearest of those that conduct
// better than the cell's own.
std::vector<bool> Lumping::ends_of_ways(const Point& point, std::span<const Centre> centres) {
  const Centre& own = centres.front();
  const bool is_walled_off =
      !contacts_.empty() || own.conductivity > kAlike * conductivity_at(point);
  const auto matters = [&](const Centre& centre) {
    const auto is_on_its_side = [&](int axis) {
      return centre.step[axis] == 0 ||
             static_cast<double>(centre.step[axis]) * (point[axis] - own.at[axis]) > 0;
    };
    return (is_walled_off || centre.conductivity > kAlike * own.conductivity) &&
           std::ranges::all_of(axes_in(axes()), is_on_its_side);
  };
  Index longest = kAxes;
  for (const Centre& centre : centres) {
    if (!is_walled_off && matters(centre)) longest = std::min(longest, length_of(centre.step));
  }
  std::vector<bool> ends{true};
  for (const Centre& centre : centres.subspan(1))
    ends.push_back(matters(centre) && length_of(centre.step) <= longest);
  return ends;
}

// The conductance from a point to each centre, or none if the point is in good contact with its own
// cell's.
std::vector<double> Lumping::conductances_from(const Point& point,
                                               std::span<const Centre> centres) {
  constexpr double kFarBetter = 10;
  const Centre& own = centres.front();
  const double own_way = distance_between(point, own.at);
  if (!(own_way > 1e-9 * distance_between(centres.back().at, own.at))) return {};
  std::vector<double> conductances(centres.size());
  double best = own.conductivity;  // of the ways' mean conductivities
  const auto follow = [&](std::size_t i, double least) {
    const double conductance = 1 / resistance_between(point, centres[i].at);
    if (conductance < least) return;
    conductances[i] = conductance;
    best = std::max(best, conductance * distance_between(point, centres[i].at));
  };
  const std::vector<bool> ends = ends_of_ways(point, centres);
  for (std::size_t i = 0; i < centres.size(); ++i) {
    if (ends[i]) follow(i, 0);
  }
  // A good conductor's rim may poke between centres that all lie outside it.
  if (conductivity_at(point) > kFarBetter * best) {
    const double so_far = std::reduce(conductances.begin(), conductances.end());
    for (std::size_t i = 0; i < centres.size(); ++i) {
      if (!ends[i] && centres[i].conductivity > kFarBetter * own.conductivity)
        follow(i, kFarBetter * so_far);
    }
  }
  if (!(best > kAlike * conductances.front() * own_way)) return {};
  return conductances;
}

std::vector<Lumping::Share> Lumping::shares_of(const Index3& cell,
                                               const std::function<bool(const Index3&)>& takes) {
  const Box box = formula_.cells().box_of(cell);
  const std::vector<Centre> centres = centres_around(cell, takes);
  if (centres.size() < 2 || keeps_all(box, centres)) return {};
  std::vector<double> amounts(centres.size());
  for (const Piece& piece : pieces_of(box)) {
    const std::vector<double> conductances = conductances_from(piece.at, centres);
    const double sum = std::reduce(conductances.begin(), conductances.end());
    if (!std::isnormal(sum)) {
      amounts.front() += piece.amount;
      continue;
    }
    for (std::size_t i = 0; i < amounts.size(); ++i)
      amounts[i] += piece.amount * conductances[i] / sum;
  }
  const double all = std::reduce(amounts.begin(), amounts.end());
  std::vector<Share> shares;
  for (std::size_t i = 0; i < amounts.size(); ++i) {
    if (amounts[i] > 0) shares.push_back({centres[i].step, amounts[i] / all});
  }
  return shares;
}

}  // namespace quench::heat

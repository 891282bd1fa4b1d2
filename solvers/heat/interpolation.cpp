// The temperature at probes and on slices: linear between the centres of the solid's cells, and
// from the outermost centres to the temperatures of their faces, so it never overshoots at a front.
// Away from the solid, it gives the values that the cells hold.
#include <algorithm>
#include <cmath>

#include "solvers/heat/stage_context.hpp"

namespace quench::heat {

namespace {

// The kinds of weight: a cell's own, and the shares of it that go to its lower or upper box face.
enum Kind : std::uint8_t { kOwn, kToLowerFace, kToUpperFace };

// The positions of the sums. Each variable is summed over the solid's cells, and again over all
// cells.
enum Sum : std::uint8_t { kWeight = 0, kFirstInside = 1, kToSurface = 4, kFirstAnywhere = 5 };

Interpolation::Weights linear_weights(double index, Index n, bool periodic) {
  Interpolation::Weights weights;
  const double below = std::floor(index);
  for (const int node : {0, 1}) {
    const double weight = node == 1 ? index - below : 1 - (index - below);
    const Index point = static_cast<Index>(below) + node;
    auto& kinds = weights[periodic ? (point + n) % n : std::clamp(point, Index{0}, n - 1)];
    kinds[kOwn] += weight;
    // The face lies half as far away as the missing cell.
    if (!periodic && point < 0) kinds[kToLowerFace] += 2 * weight;
    if (!periodic && point >= n) kinds[kToUpperFace] += 2 * weight;
  }
  return weights;
}

// How far a point lies from its cell's centre towards a face of the box, from 0 to 1.
Expr share_towards(int face) {
  const Expr own = Interpolation::weight(face / 2, kOwn);
  const Expr onward = Interpolation::weight(face / 2, face % 2 == 0 ? kToLowerFace : kToUpperFace);
  return select(own, onward / own, 0);
}

// The change in a Dirichlet temperature along its own face, over the way towards the faces that
// towards_box_faces() has already taken.
Expr gain_along(const CellCoordinates& cells, const Model& model, int face, const Expr& given) {
  std::array<Expr, kAxes> way;
  for (int other = 0; other < kSurface; ++other) {
    if (other / 2 == face / 2 || (other > face && model.faces[other].temperature)) continue;
    const double to_face = (other % 2 - 0.5) * cells.grid().spacing(other / 2);
    way.at(other / 2) = way.at(other / 2) + to_face * share_towards(other);
  }
  const Expr further = cells.on_box_face(given, face, way);
  return select(non_finite(further), 0, further - cells.on_box_face(given, face));
}

// The change in T from a cell's centre towards its box faces, taken one after another. Each face
// undoes the earlier changes by its Dirichlet weight. Dirichlet faces come last, so that a point on
// one gets exactly the given value.
Expr towards_box_faces(const CellCoordinates& cells, const Model& model,
                       const FiniteVolumeBalance& balance) {
  Expr change = 0;
  for (const bool is_dirichlet : {false, true}) {
    for (int face = 0; face < kSurface; ++face) {
      const std::optional<Formula>& given = model.faces[face].temperature;
      if (given.has_value() != is_dirichlet || model.faces[face].is_insulated()) continue;
      const BoundaryFlux& flux = balance.boundary_fluxes[face];
      Expr rest = flux.temperature - balance.temperature - flux.dirichlet_weight * change;
      if (given && given->value.uses().axes != 0)
        rest = rest + gain_along(cells, model, face, given->value.re);
      change = change + select(share_towards(face), share_towards(face) * rest, 0);
    }
  }
  return change;
}

Expr reaches_solid(std::span<const Expr> sums) {
  constexpr double kRounding = 1e-9;
  return less(kRounding, sums[kWeight]);
}

Variables variables_from(std::span<const Expr> sums) {
  const Expr& weight = sums[kWeight];
  Variables values(sums.begin() + kFirstInside, sums.begin() + kToSurface);
  values[kTemperature] = values[kTemperature] + min(2 * (1 - weight), 1) * sums[kToSurface];
  for (Expr& value : values) value = value / weight;
  values[kPeakTemperature] = max(values[kPeakTemperature], values[kTemperature]);
  for (std::size_t id = 0; id < values.size(); ++id)
    values[id] = select(reaches_solid(sums), values[id], sums[kFirstAnywhere + id]);
  return values;
}

}  // namespace

Interpolation StageContext::interpolation() {
  const Expr weight = Interpolation::weight(0, kOwn) * Interpolation::weight(1, kOwn) *
                      Interpolation::weight(2, kOwn);
  const std::array anywhere{weight * (balance_.temperature + balance_.reference),
                            weight * balance_.peak, weight * balance_.liquid_fraction};
  std::vector<Expr> terms{
      weight, anywhere[0] + weight * towards_box_faces(cells_, model(), balance_), anywhere[1],
      anywhere[2],
      weight * (balance_.boundary_fluxes[kSurface].temperature - balance_.temperature)};
  for (Expr& term : terms) term = select(balance_.inside, term, 0);
  terms.insert(terms.end(), anywhere.begin(), anywhere.end());
  const auto weights = [this](int axis, double index) {
    return linear_weights(index, cells_.grid().points[axis], cells_.periodic() & axis_bit(axis));
  };
  return {weights, terms, variables_from, reaches_solid, bindings(), &cache_, /*nodes=*/2};
}

}  // namespace quench::heat

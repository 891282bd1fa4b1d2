#include "solvers/heat/interpolation.hpp"

#include <algorithm>
#include <cmath>

namespace quench::heat {

using formula::Expr;

namespace {

// A cell's weight, and how much of it goes on to its face of the box on either side.
enum Kind : std::uint8_t { kOwn, kToLowerFace, kToUpperFace };

// Each variable is summed over the cells of the part, and again over all.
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

// What a given temperature gains along its face, on the way towards the faces that came before it.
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

// From a cell's centre towards its faces of the box, one after another. A face passes on what the
// last one did as far as it follows its cell, and those with a given temperature come last.
Expr towards_box_faces(const CellCoordinates& cells, const Model& model,
                       const FiniteVolumeBalance& balance) {
  Expr change = 0;
  for (const bool given : {false, true}) {
    for (int face = 0; face < kSurface; ++face) {
      if (model.faces[face].temperature.has_value() != given || model.faces[face].is_insulated())
        continue;
      const BoundaryFlux& boundary_flux = balance.boundary_fluxes[face];
      Expr rest =
          boundary_flux.temperature - balance.temperature - boundary_flux.dirichlet_weight * change;
      if (const auto& held = model.faces[face].temperature; held && held->value.uses().axes != 0)
        rest = rest + gain_along(cells, model, face, held->value.re);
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

Interpolation linear_interpolation(const CellCoordinates& cells, const Model& model,
                                   const FiniteVolumeBalance& balance) {
  const Expr weight = Interpolation::weight(0, kOwn) * Interpolation::weight(1, kOwn) *
                      Interpolation::weight(2, kOwn);
  const std::array anywhere{weight * (balance.temperature + balance.reference),
                            weight * balance.peak, weight * balance.liquid_fraction};
  std::vector<Expr> terms{
      weight, anywhere[0] + weight * towards_box_faces(cells, model, balance), anywhere[1],
      anywhere[2], weight * (balance.boundary_fluxes[kSurface].temperature - balance.temperature)};
  for (Expr& term : terms) term = select(balance.inside, term, 0);
  terms.insert(terms.end(), anywhere.begin(), anywhere.end());
  const auto weights = [points = cells.grid().points, periodic = cells.periodic()](int axis,
                                                                                   double index) {
    return linear_weights(index, points[axis], periodic & axis_bit(axis));
  };
  return {.weights = weights,
          .terms = terms,
          .variables = variables_from,
          .reaches_solid = reaches_solid,
          .nodes = 2};
}

}  // namespace quench::heat

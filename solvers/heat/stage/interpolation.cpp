// The temperature at probes and on slices: linear between the centres of the solid's cells, and
// from the outermost centres to the temperatures of their faces, so it never overshoots at a front.
// Where the conductivity jumps, a probe follows the flux instead. Away from the solid, it gives the
// values that the cells hold.
#include <algorithm>
#include <cmath>

#include "solvers/heat/probes/probe_gradient.hpp"
#include "solvers/heat/probes/probe_places.hpp"
#include "solvers/heat/stage/stage_context.hpp"

namespace quench::heat {

namespace {

// The kinds of weight: a cell's own, and the shares of it that go to its lower or upper box face.
// On a periodic axis, those two are the weights of its images beyond the seam.
enum Kind : std::uint8_t { kOwn, kToLowerFace, kToUpperFace };

// The positions of the sums. Each field is summed over the solid's cells, and again over all cells.
enum Sum : std::uint8_t {
  kWeight = 0,
  kFirstInside = kWeight + 1,
  kFirstAnywhere = kFirstInside + kDeckFields,
  // The next four sums are over the cells at the solid's surface.
  kWeightAtSurface = kFirstAnywhere + kDeckFields,
  kDepthOfSurface = kWeightAtSurface + 1,
  kToSurface = kDepthOfSurface + 1,
  kPeakToSurface = kToSurface + 1,
  kFirstDerived = kPeakToSurface + 1,
};

Interpolation::Weights linear_weights(double index, Index n, bool periodic) {
  Interpolation::Weights weights;
  const double below = std::floor(index);
  for (const int node : {0, 1}) {
    const double weight = node == 1 ? index - below : 1 - (index - below);
    const Index point = static_cast<Index>(below) + node;
    auto& kinds = weights[periodic ? (point + n) % n : std::clamp(point, Index{0}, n - 1)];
    kinds[kOwn] += weight;
    // The face lies half as far away as the missing cell.
    if (point < 0) kinds[kToLowerFace] += (periodic ? 1 : 2) * weight;
    if (point >= n) kinds[kToUpperFace] += (periodic ? 1 : 2) * weight;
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
    if (!cells.has_box_face(other)) continue;
    const Expr to_face =
        (other % 2 - 0.5) * cells.at_centre(cells.grid().width(other / 2, Expr::index(other / 2)));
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
        rest = rest + gain_along(cells, model, face, with_normal(given->value.re, normal_of(face)));
      change = change + select(share_towards(face), share_towards(face) * rest, 0);
    }
  }
  return change;
}

Expr reaches_solid(std::span<const Expr> sums) {
  constexpr double kRounding = 1e-9;
  return less(kRounding, sums[kWeight]);
}

Variables variables_from(std::span<const Expr> sums, std::span<const VariableId> derived) {
  const Expr& weight = sums[kWeight];
  Variables values(kNormal);
  std::ranges::copy(sums.subspan(kFirstInside, kDeckFields), values.begin());
  // The weight that is missing tells how far beyond the last centre the point lies.
  const Expr reach =
      select(sums[kDepthOfSurface],
             min((1 - weight) * sums[kWeightAtSurface] / sums[kDepthOfSurface], 1), 0);
  values[kTemperature] = values[kTemperature] + reach * sums[kToSurface];
  values[kPeakTemperature] = values[kPeakTemperature] + reach * sums[kPeakToSurface];
  for (std::size_t i = 0; i < derived.size(); ++i) values[derived[i]] = sums[kFirstDerived + i];
  for (Expr& value : values) value = value.is(0) ? 0 : value / weight;
  values[kPeakTemperature] = max(values[kPeakTemperature], values[kTemperature]);
  for (std::size_t id = 0; id < values.size(); ++id)
    values[id] =
        select(reaches_solid(sums), values[id], id < kDeckFields ? sums[kFirstAnywhere + id] : 0);
  return values;
}

// What the images beyond a periodic seam add to T.
Expr across_seams(const Model& model) {
  Expr change = 0;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (const std::optional<Formula>& jump = model.jumps[axis])
      change = change + jump->value.re * (share_towards(2 * axis + 1) - share_towards(2 * axis));
  }
  return change;
}

// Sets the sums over the solid's surface. Its pieces in a cell count by their areas.
void add_surface_sums(const FiniteVolumeBalance& balance, const Expr& to_face_peak,
                      std::vector<Expr>& terms) {
  Expr area = 0;
  Expr depth = 0;
  Expr change = 0;
  for (int face = kSurface; const SurfaceCells& piece : balance.surfaces) {
    area = area + piece.area;
    depth = depth + piece.area * piece.depth;
    change =
        change + piece.area * (balance.boundary_fluxes[face++].temperature - balance.temperature);
  }
  terms[kWeightAtSurface] = select(area, Expr(1), 0);
  terms[kDepthOfSurface] = select(area, depth / area, 0);
  terms[kToSurface] = select(area, change / area, 0);
  terms[kPeakToSurface] = select(area, to_face_peak, 0);
}

}  // namespace

Interpolation StageContext::interpolation() {
  const Variables variables = problem_.variables();
  const Expr temperature = balance_.temperature + balance_.reference;
  const Expr to_face_peak = problem_.keeps_face_peak ? variables[kFacePeak] - balance_.peak : 0;
  Expr towards_faces = 0;
  for (int face = 0; face < kSurface; ++face) {
    if (problem_.is_ever_open(face) && cells_.has_box_face(face))
      towards_faces = max(towards_faces, share_towards(face));
  }
  std::vector<Expr> terms{
      1,
      temperature + towards_box_faces(cells_, model(), balance_) + across_seams(model()),
      balance_.peak + towards_faces * to_face_peak,
      balance_.liquid_fraction,
      temperature,
      balance_.peak,
      balance_.liquid_fraction};
  terms.resize(kFirstDerived);
  add_surface_sums(balance_, to_face_peak, terms);
  for (const VariableId id : problem_.derived_variables) terms.push_back(variables[id]);
  const Expr weight = Interpolation::weight(0, kOwn) * Interpolation::weight(1, kOwn) *
                      Interpolation::weight(2, kOwn);
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const bool is_anywhere = i >= kFirstAnywhere && i < kWeightAtSurface;
    terms[i] = select(is_anywhere ? 1 : balance_.inside, weight * terms[i], 0);
  }
  const auto weights = [this](int axis, double index) {
    return linear_weights(index, cells_.grid().points[axis], cells_.periodic() & axis_bit(axis));
  };
  const auto of_sums = [this](std::span<const Expr> sums) {
    return variables_from(sums, problem_.derived_variables);
  };
  Interpolation result{weights,     terms,
                       of_sums,     reaches_solid,
                       bindings(),  &cache_,
                       /*nodes=*/2, averaged_.integrands};
  if (has_jump_in_conductivity(model())) {
    result.probe_indices = ResistanceInterpolation(model(), stage());
    result.finish_probe = ProbeGradient(model(), stage());
  }
  return result;
}

}  // namespace quench::heat

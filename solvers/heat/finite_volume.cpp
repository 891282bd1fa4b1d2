#include "solvers/heat/finite_volume.hpp"

#include "kernels/formula/neighbours.hpp"

namespace quench::heat {

namespace {

// The cached coefficients of the materials and of the surface may take this many fields.
constexpr Index kMaterialFields = 6;

// The value that a where() takes on its rare side, which here is at a boundary.
Expr at_edges(const Expr& expr) { return expr.op() == Op::kWhere ? expr.arguments()[1] : expr; }

}  // namespace

Expr at_state(const Expr& expr, const Expr& u, const Expr& peak, int clock) {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (reads_state(node)) return shifted(kU.is_loaded_by(node) ? u : peak, node.leaf().offset);
    if (node.op() == Op::kScalar) return on_clock(node, clock);
    return std::nullopt;
  })(expr);
}

Expr FiniteVolumeBalance::of_temperature(const Expr& expr) const {
  return with(with(expr, kPeakTemperature, peak), kLiquidFraction, liquid_fraction);
}

Expr FiniteVolumeBalance::resolved(const Expr& expr) const {
  return with(of_temperature(expr), kTemperature, temperature + reference);
}

FiniteVolumeBalance::FiniteVolumeBalance(const CellCoordinates& cells, const Model& model,
                                         const BalanceOptions& options, CoefficientCache& cache)
    : reference(options.reference),
      enthalpy(cells, model, reference, cache),
      peak(options.keeps_peak ? max(kPeak.re(), temperature + reference) : 0) {
  const Expr source = cache.cached(cells.at_centre(model.source.value.re));
  cache.allow_fields(kMaterialFields);
  const Materials materials(cells, model, options.material_index, cache);
  inside = materials.inside;
  capacity = materials.inverse_capacity ? materials.capacity
                                        : enthalpy.capacity(kU.re(), resolved(materials.capacity));
  inverse_capacity = materials.inverse_capacity.value_or(1 / capacity);

  power = supply = select(inside, resolved(source), 0);
  sink_slope = select(inside, max(resolved(sink_slope_of(source)), 0), 0);
  boundary_fluxes.fill({0, 0, temperature, 0});
  add_box_faces(cells, model, materials);
  add_surface(cells, model, materials, options.measured_area, cache);
  power = power + boundary_fluxes[kSurface].inflow;
  stiffness = sink_slope;
  for (int axis = 0; axis < cells.grid().dimensions; ++axis) {
    conductivity[axis] = resolved(materials.conductivity[axis]);
    add_conduction(cells, model, materials, axis);
  }
  finish_power();
  stiffness = stiffness * inverse_capacity;
}

// Adds the flux of a face, in the cells where `touches` is not 0.
void FiniteVolumeBalance::add_boundary_flux(int face, const Expr& touches,
                                            const BoundaryFlux& flux) {
  boundary_fluxes[face] = {where(touches, flux.inflow, 0), where(touches, flux.sink_slope, 0),
                           where(touches, flux.temperature, temperature),
                           where(touches, flux.dirichlet_weight, 0)};
  supply = supply + boundary_fluxes[face].inflow;
  sink_slope = sink_slope + boundary_fluxes[face].sink_slope;
}

void FiniteVolumeBalance::add_box_faces(const CellCoordinates& cells, const Model& model,
                                        const Materials& materials) {
  for (int face = 0; face < kSurface; ++face) {
    if (model.faces[face].is_insulated()) continue;
    const double spacing = cells.grid().spacing(face / 2);
    const Expr k = of_temperature(materials.conductivity[face / 2]);
    const BoundaryFlux flux = solve_boundary_flux(
        model.faces[face], {temperature, 1 / spacing, 2 / (spacing * spacing) * k}, reference,
        model.absolute_zero,
        [&](const Expr& expr) { return of_temperature(cells.on_box_face(expr, face)); });
    add_boundary_flux(face, cells.edge(face),
                      {select(inside, flux.inflow, 0), select(inside, flux.sink_slope, 0),
                       flux.temperature, flux.dirichlet_weight});
  }
}

// The boundary condition on the solid's surface. A cell's exposed faces act as one face, at their
// mean position.
void FiniteVolumeBalance::add_surface(const CellCoordinates& cells, const Model& model,
                                      const Materials& materials, bool measured_area,
                                      CoefficientCache& cache) {
  if (!model.has_surface()) return;
  const Expr mask = cells.at_centre(model.inside());
  Expr staircase_area = 0;
  Expr faces = 0;
  std::array<Expr, kAxes> displacement;
  std::vector<std::pair<Expr, Expr>> terms;  // each is a conductivity and its geometric factor
  for (int axis = 0; axis < cells.grid().dimensions; ++axis) {
    const double spacing = cells.grid().spacing(axis);
    const Expr below = cells.exposure(mask, 2 * axis);
    const Expr above = cells.exposure(mask, 2 * axis + 1);
    faces = faces + (below + above);
    staircase_area = staircase_area + (below + above) / spacing;
    displacement[axis] = (above - below) * (spacing / 2);
    if (axis == 0 || !model.is_isotropic) terms.emplace_back(materials.conductivity[axis], 0);
    terms.back().second = terms.back().second + (below + above) * (2 / (spacing * spacing));
  }
  Expr conductance = 0;
  for (const auto& [k, factor] : terms) conductance = conductance + k * factor;
  for (Expr& along : displacement) along = along / max(faces, 1);

  const Expr area = measured_area ? kArea.re() : staircase_area;
  add_boundary_flux(
      kSurface, area,
      solve_boundary_flux(
          model.faces[kSurface], {temperature, area, of_temperature(cache.cached(conductance))},
          reference, model.absolute_zero, [&](const Expr& expr) {
            return of_temperature(cache.cached(cells.displaced(expr, displacement)));
          }));
}

// Adds the flows through the cell's two faces along an axis. At a face of the box, the boundary's
// inflow takes the place of the conduction.
void FiniteVolumeBalance::add_conduction(const CellCoordinates& cells, const Model& model,
                                         const Materials& materials, int axis) {
  const std::array edges{cells.edge(2 * axis), cells.edge(2 * axis + 1)};
  const int lower_face = 2 * axis;
  const std::array inflows{boundary_fluxes[lower_face].inflow,
                           boundary_fluxes[lower_face + 1].inflow};
  if (cells.grid().points[axis] == 1) {
    power = power + (inflows[0] + inflows[1]);
    return;
  }
  const double spacing = cells.grid().spacing(axis);
  const std::array beyond{shifted(temperature, axis, -1), shifted(temperature, axis, 1)};

  // The conductances of the lower and the upper face, as formulas of T.
  std::array<Expr, 2> faces;
  if (materials.conductances[axis]) {
    faces = *materials.conductances[axis];
  } else {
    const Expr k = of_temperature(materials.conductivity[axis]);
    faces[0] = select(shifted(inside, axis, -1) * inside,
                      harmonic_mean(shifted(k, axis, -1), k) * (1 / (spacing * spacing)), 0);
    faces[1] = shifted(faces[0], axis, 1);
  }

  Expr with_flows = power;
  std::array<Expr, 2> ghosts;
  for (const int side : {0, 1}) {
    const Expr g = with(faces[side], kTemperature, (beyond[side] + temperature) / 2 + reference);
    with_flows = where(edges[side], with_flows + at_edges(inflows[side]),
                       fma(g, beyond[side] - temperature, with_flows));
    const int face = lower_face + side;
    const Expr on_face = at_edges(boundary_fluxes[face].temperature);
    ghosts[side] =
        where(edges[side],
              model.faces[face].temperature ? 2 * on_face - temperature
                                            : fma(at_edges(inflows[side]), 1 / g, temperature),
              beyond[side]);
    if (side == 0) conductance[axis] = where(edges[side], 0, g);
    broken_faces = broken_faces + where(edges[side], 0, equal(g, 0));
    // A cell far hotter than the next responds with the conductivity at its own temperature.
    const Expr steepest = uses(faces[side], kTemperature) ? max(g, resolved(faces[side])) : g;
    stiffness = stiffness + where(edges[side], 0, 2 * steepest);
  }
  // A uniform material needs only a second difference, with a ghost value beyond each face.
  if (faces[0].is_constant() && !faces[0].is(0)) {
    std::ranges::copy(ghosts, std::back_inserter(neighbours_[faces[0].constant()]));
  } else {
    power = with_flows;
  }
}

// Adds the second differences of the uniform materials. They are summed in twos or fours, because
// so many equal numbers add up without error, and a uniform field then gives exactly 0.
void FiniteVolumeBalance::finish_power() {
  const double unit = neighbours_.empty() ? 1 : neighbours_.begin()->first;
  scaled_rhs = 0;
  for (const auto& [conductance, values] : neighbours_) {
    Expr curvature = 0;
    for (std::size_t first = 0; first < values.size(); first += 4) {
      const std::size_t count = std::min(values.size() - first, std::size_t{4});
      for (const Expr& value : std::span(values).subspan(first, count))
        curvature = curvature + value;
      curvature = fma(-static_cast<double>(count), temperature, curvature);
    }
    scaled_rhs = fma(conductance / unit, curvature, scaled_rhs);
  }
  scaled_rhs = fma(power, 1 / unit, scaled_rhs);
  power = unit * scaled_rhs;
  rate_factor = unit * inverse_capacity;
}

}  // namespace quench::heat

#include "solvers/heat/balance/finite_volume.hpp"

#include "kernels/formula/neighbours.hpp"
#include "solvers/averaging/tiled_values.hpp"
#include "solvers/heat/averaging/staircase.hpp"
#include "solvers/heat/averaging/stretched_faces.hpp"
#include "solvers/heat/core/cell_geometry.hpp"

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

Expr gross_supply_of(const FiniteVolumeBalance& balance) {
  Expr source = balance.supply;
  Expr gross = 0;
  for (const BoundaryFlux& flux : balance.boundary_fluxes) {
    source = source - flux.inflow;
    gross = gross + abs(flux.inflow);
  }
  return gross + abs(source);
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
  const Expr given = cached_with_tiles(
      cells.at_centre(model.source.value.re) * CellGeometry(cells).volume(), cache);
  cache.allow_fields(kMaterialFields);
  const Materials materials(
      cells, model, options.material_codes,
      [this](const Expr& expr) { return of_temperature(expr); }, cache);
  inside = materials.inside;
  capacity = materials.inverse_capacity ? materials.capacity
                                        : enthalpy.capacity(kU.re(), resolved(materials.capacity));
  inverse_capacity = materials.inverse_capacity.value_or(1 / capacity);

  power = supply = source = select(inside, resolved(given), 0);
  sink_slope = select(inside, max(resolved(sink_slope_of(given)), 0), 0);
  boundary_fluxes.assign(model.faces.size(), {0, 0, temperature, 0});
  flows.resize(model.faces.size());
  add_box_faces(cells, model, materials);
  add_surface(cells, model, options.measured_area, cache);
  const Expr coupling = cells.at_centre(model.coupling) * CellGeometry(cells).volume();
  stiffness = sink_slope + select(inside, resolved(coupling), 0);
  for (int axis = 0; axis < cells.grid().dimensions; ++axis) {
    conductivity[axis] = resolved(materials.conductivity[axis]);
    add_conduction(cells, model, materials, axis);
  }
  if (model.cuts.edges) flux = flux_beside_edge(flux, shrinking_, model.cuts.edges->normal);
  finish_power();
  finish_flows(model);
  stiffness = stiffness * inverse_capacity * enthalpy.steepest(kU.re());
}

// Adds the flux of a face, in the cells where `touches` is not 0.
void FiniteVolumeBalance::add_boundary_flux(int face, const Expr& touches,
                                            const BoundaryFlux& given) {
  boundary_fluxes[face] = {where(touches, given.inflow, 0), where(touches, given.sink_slope, 0),
                           where(touches, given.temperature, temperature),
                           where(touches, given.dirichlet_weight, 0)};
  flows[face] = boundary_fluxes[face].inflow;
  supply = supply + boundary_fluxes[face].inflow;
  sink_slope = sink_slope + boundary_fluxes[face].sink_slope;
}

void FiniteVolumeBalance::add_box_faces(const CellCoordinates& cells, const Model& model,
                                        const Materials& materials) {
  for (int face = 0; face < kSurface; ++face) {
    if (model.faces[face].is_insulated()) continue;
    const double spacing = cells.grid().spacing(face / 2);
    const CellGeometry geometry(cells);
    const Expr& volume_fraction = model.cuts.area_fraction[face];
    const Expr conductance = 2 / (spacing * spacing) *
                             (geometry.area(face) / geometry.width(face / 2) * volume_fraction) *
                             materials.wall_conductivity[face];
    const BoundaryFlux solved = solve_boundary_flux(
        model.faces[face], {temperature, geometry.area(face) * (1 / spacing), conductance},
        reference, model.absolute_zero, [&](const Expr& expr) {
          return of_temperature(cells.on_box_face(with_normal(expr, normal_of(face)), face));
        });
    add_boundary_flux(face, cells.edge(face),
                      {select(inside * volume_fraction, solved.inflow, 0),
                       select(inside * volume_fraction, solved.sink_slope, 0),
                       select(volume_fraction, solved.temperature, temperature),
                       select(volume_fraction, solved.dirichlet_weight, 0)});
  }
}

// The conditions on the solid's surface. Each piece of it acts in a cell as one face, at its mean
// position.
void FiniteVolumeBalance::add_surface(const CellCoordinates& cells, const Model& model,
                                      bool measured_area, CoefficientCache& cache) {
  if (!model.has_surface()) return;
  surfaces = model.cuts.surfaces.empty() ? staircase_surfaces(cells, model, measured_area)
                                         : model.cuts.surfaces;
  const Expr volume = CellGeometry(cells).volume();
  for (int face = kSurface; face < model.face_count(); ++face) {
    SurfaceCells& piece = surfaces[face - kSurface];
    if (!model.is_traced(face)) piece.area = 0;
    piece.area = cached_with_tiles(piece.area * volume, cache);
    if (model.faces[face].is_insulated()) continue;
    const auto place = [&](const Expr& expr) {
      return of_temperature(
          cache.cached(with_normal(cells.displaced(expr, piece.displacement), piece.normal)));
    };
    const HalfCell half{temperature, piece.area,
                        of_temperature(cache.cached(piece.conductance * volume))};
    add_boundary_flux(
        face, piece.area,
        solve_boundary_flux(model.faces[face], half, reference, model.absolute_zero, place));
    power = power + boundary_fluxes[face].inflow;
  }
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
    set_flux(cells, model, axis, inflows);
    return;
  }
  std::array beyond{shifted(temperature, axis, -1), shifted(temperature, axis, 1)};
  std::array<Expr, 2> at_seam;
  for (const int side : {0, 1}) {
    const std::optional<Formula>& jump = model.jumps[axis];
    if (!jump) break;
    at_seam[side] = cells.at_centre(
        equal(Expr::index(axis), static_cast<double>(side * (cells.grid().points[axis] - 1))));
    beyond[side] = beyond[side] + (2 * side - 1) * jump->value.re * at_seam[side];
  }
  const std::array<Expr, 2>& faces = materials.conductances[axis];

  std::array<Expr, 2> through;
  Expr with_flows = power;
  std::array<Expr, 2> ghosts;
  for (const int side : {0, 1}) {
    // Both cells of a seam take the conductivity at one temperature, so that their flows agree.
    const Expr other = shifted(temperature, axis, 2 * side - 1);
    const Expr g = with(with(faces[side], kSpanOfT, abs(other - temperature)), kTemperature,
                        (other + temperature) / 2 + reference);
    through[side] = where(edges[side], at_edges(inflows[side]), g * (beyond[side] - temperature));
    if (model.jumps[axis]) flows[lower_face + side] = select(at_seam[side], through[side], 0);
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
    const Expr steepest =
        uses(faces[side], kTemperature) ? max(g, resolved(with(faces[side], kSpanOfT, 0))) : g;
    stiffness = stiffness + where(edges[side], 0, 2 * steepest);
  }
  set_flux(cells, model, axis, through);
  // A uniform material needs only a second difference, with a ghost value beyond each face.
  if (faces[0].is_constant() && !faces[0].is(0)) {
    std::ranges::copy(ghosts, std::back_inserter(neighbours_[faces[0].constant()]));
  } else {
    power = with_flows;
  }
}

// Beside the solid's surface, only the face within the solid counts.
void FiniteVolumeBalance::set_flux(const CellCoordinates& cells, const Model& model, int axis,
                                   const std::array<Expr, 2>& inflows) {
  const Expr mask = cells.at_centre(model.inside());
  Expr sum = 0;
  Expr count = 0;
  Expr lost = 0;
  for (const int side : {0, 1}) {
    const int face = 2 * axis + side;
    const Expr aperture = select(cells.edge(face), model.cuts.area_fraction[face],
                                 shifted(model.cuts.aperture[axis], axis, side));
    const Expr area = CellGeometry(cells).area(face) * aperture / cells.grid().spacing(axis);
    sum = sum + select(area, (1 - 2 * side) * inflows[side] / area, 0);
    const Expr counts = 1 - cells.exposure(mask, face);
    count = count + counts;
    if (!model.cuts.edges) continue;
    const Expr stretch =
        select(cells.edge(face), 1, shifted(model.cuts.edges->stretch[axis], axis, side));
    lost = lost + counts * (1 - 1 / stretch);
  }
  shrinking_[axis] = 1 - lost / max(count, 1);
  flux[axis] = select(inside, sum / max(count, 1), 0);
}

// A cell whose mass is scaled stores less heat than it receives, so the rest is taken off the flow
// through the surface that holds it.
void FiniteVolumeBalance::finish_flows(const Model& model) {
  if (model.cuts.mass_scaling.is_constant()) return;
  Expr held = 0;
  for (int face = kSurface; face < model.face_count(); ++face)
    held = held + (model.faces[face].temperature ? boundary_fluxes[face].sink_slope : 0);
  const Expr withheld = select(held, power * (1 - 1 / model.cuts.mass_scaling) / held, 0);
  for (int face = kSurface; face < model.face_count(); ++face) {
    if (model.faces[face].temperature)
      flows[face] = flows[face] - withheld * boundary_fluxes[face].sink_slope;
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

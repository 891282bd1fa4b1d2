#include "solvers/heat/core/problem.hpp"

#include <fmt/format.h>

#include "solvers/mesh/grid.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench::heat {

std::map<std::string, Value> fields() {
  std::map<std::string, Value> all;
  for (int id = 0; id < kDeckFields; ++id) all.emplace(kFieldNames[id], Expr::variable(id));
  all.emplace("dT_dt", Expr::variable(kRate));
  for (int axis = 0; axis < kAxes; ++axis) {
    all.emplace(std::string("flux_") + kAxisNames[axis], Expr::variable(along(kFlux, axis)));
    all.emplace(std::string("normal_") + kAxisNames[axis], Expr::variable(along(kNormal, axis)));
  }
  return all;
}

void HeatProblem::add_model(Model model) {
  stages.back().solid_mask = model.part = part_of(model.shape(), stages.back().grid);
  const Model& added = models.emplace_back(std::move(model));
  ever_periodic |= periodic_axes(stages.back().boundaries);
  for (int face = 0; face <= kSurface; ++face) {
    if (face < kSurface ? !added.faces[face].is_insulated() : added.has_surface())
      ever_open_.set(face);
    if (!has_flow(stages.size() - 1, face)) continue;
    ever_with_flow_.set(face);
    if (face == kSurface || !added.jumps[face / 2])
      reserved_columns_.insert(flow_column(kFaceNames[face]));
  }
}

bool HeatProblem::has_flow(std::size_t stage, int face) const {
  if (face >= kSurface) return models[stage].solid.has_value();
  return face / 2 < dimensions && (stages[stage].boundaries[face / 2] != Boundary::kPeriodic ||
                                   models[stage].jumps[face / 2]);
}

bool HeatProblem::yields_column(const std::string& name) const {
  return !reserved_columns_.contains(name);
}

std::vector<Warning> HeatProblem::warnings() const {
  constexpr double kColdestKelvin = 100;
  std::vector<Warning> found = Problem::warnings();
  for (std::size_t i = 0; i < stages.size(); ++i) {
    for (const Face& face : models[i].faces) {
      if (models[i].has_absolute_zero || face.temperature || face.emissivity.value.re.is(0))
        continue;
      const double ambient =
          range_in_box(face.ambient.value.re, stages[i], 0, stages[i].duration).upper;
      if (!(ambient < kColdestKelvin)) continue;
      found.push_back(
          {"absolute zero",
           fmt::format("{}: the face radiates to {:g} kelvin. If the deck is in Celsius, set "
                       "heat.absolute_zero = -273.15; if not, set it to 0",
                       face.ambient.origin, ambient)});
      return found;
    }
  }
  return found;
}

std::vector<VariableId> HeatProblem::stored_variables() const {
  std::vector<VariableId> ids{kTemperature};
  if (keeps_peak) ids.push_back(kPeakTemperature);
  if (keeps_face_peak) ids.push_back(kFacePeak);
  if (melts()) ids.push_back(kLiquidFraction);
  return ids;
}

Variables HeatProblem::variables() const {
  Variables all(kNormal);
  Index field = 0;
  for (const VariableId id : stored_variables()) all[id] = kState[field++].re();
  for (const VariableId id : derived_variables) all[id] = kState[field++].re();
  return all;
}

std::vector<NamedFormula> HeatProblem::state_fields() const {
  std::vector<NamedFormula> all;
  for (const VariableId id : stored_variables()) {
    all.push_back({kFieldNames[id], {Expr::variable(id), kFieldNames[id]}});
  }
  return all;
}

std::vector<std::string> HeatProblem::columns() const {
  std::vector<std::string> names{"T_min", "T_max", "T_mean"};
  for (int face = 0; face <= kSurface; ++face) {
    if (ever_with_flow_[face]) names.push_back(flow_column(kFaceNames[face]));
  }
  // A stage keeps the named surfaces of those before it, so the last has them all.
  for (const Face& face : std::span(models.back().faces).subspan(kSurface + 1))
    names.insert(names.end(),
                 {flow_column(face.name), coldest_column(face.name), hottest_column(face.name)});
  names.insert(names.end(), {kResidualColumn, kSourcePowerColumn, kStoredHeatColumn});
  return names;
}

}  // namespace quench::heat

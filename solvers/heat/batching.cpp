#include "solvers/heat/batching.hpp"

#include <algorithm>

#include "solvers/averaging/separation.hpp"
#include "solvers/heat/surface_area.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench::heat {
namespace {

bool differs_by_member(const Formula& formula) { return formula.value.re.uses().members; }
bool varies_in_space(const Formula& formula) { return formula.value.re.uses().axes != 0; }

// Whether the scan at most scales a shape that all members share.
bool is_averaged_alike(const Formula& formula) {
  const Expr& given = formula.value.re;
  if (!is_scanned(given) || coordinates_in(given) == 0) return true;
  const std::vector<Product> terms = separate(given);
  return terms.size() == 1 && coordinates_in(terms.front().rest) == 0;
}

// The materials may differ only in a plain box of one material that has no table of its heat.
bool has_shared_materials(const Model& model) {
  std::vector<Formula> shape;
  if (model.solid) shape.push_back(*model.solid);
  if (model.melting)
    shape.insert(shape.end(),
                 {model.melting->latent_heat, model.melting->solidus, model.melting->liquidus});
  shape.push_back({model.material, ""});
  for (const RegionPower& power : model.powers) shape.push_back({power.region, ""});
  if (std::ranges::any_of(shape, differs_by_member)) return false;

  std::vector<Formula> properties(model.conductivity.begin(), model.conductivity.end());
  properties.push_back(model.capacity);
  if (std::ranges::none_of(properties, differs_by_member)) return true;
  return !model.solid && model.material.is_constant() &&
         std::ranges::none_of(properties, varies_in_space) &&
         (!differs_by_member(model.capacity) || is_static(model.capacity.value.re));
}

bool has_shared_faces(const Model& model) {
  for (int number = 0; number < model.face_count(); ++number) {
    const Face& face = model.faces[number];
    if (face.where && differs_by_member(*face.where)) return false;
    const std::vector<Formula> formulas = face.formulas();
    if (std::ranges::none_of(formulas, differs_by_member)) continue;
    if (number >= kSurface || !std::ranges::all_of(formulas, is_averaged_alike)) return false;
    if (face.temperature) continue;
    // The exchange weighs the mean of an ambient that varies, and an insulated face has rules of
    // its own.
    const std::vector<Expr> inflows =
        parts_of(std::array{face.flux, face.convection, face.emissivity});
    if (varies_in_space(face.ambient) || vanishes_for_some(inflows)) return false;
  }
  return true;
}

}  // namespace

// In single precision, each member would need a reference temperature of its own.
bool can_share_cells(const HeatProblem& problem, std::size_t stage) {
  const Model& model = problem.models[stage];
  if (model.method != Method::kEuler || problem.precision != Precision::kDouble ||
      has_staircase(model))
    return false;
  const Stage& own = problem.stages[stage];
  std::vector<Formula> averaged = stage == 0 ? problem.initial_formulas() : std::vector<Formula>();
  averaged.push_back(model.source);
  for (const NamedFormula& change : own.apply) averaged.push_back(change.formula);
  for (const ReducedColumn& column : own.observables.columns) {
    if (column.op == ReduceOp::kSum) averaged.push_back(column.formula);
  }
  for (const auto* operators : {&own.operators_in_apply, &own.operators_in_outputs}) {
    for (const Expr& node : *operators) {
      if (node.uses().integrals) averaged.push_back({node, ""});
    }
  }
  return has_shared_materials(model) && has_shared_faces(model) &&
         std::ranges::all_of(averaged, is_averaged_alike);
}

}  // namespace quench::heat

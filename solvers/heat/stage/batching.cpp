#include "solvers/heat/stage/batching.hpp"

#include <algorithm>

#include "kernels/formula/calculus.hpp"
#include "solvers/averaging/separation.hpp"
#include "solvers/averaging/spatial_formula.hpp"
#include "solvers/heat/averaging/staircase.hpp"
#include "solvers/stage/formula_range.hpp"
#include "solvers/stage/integrals.hpp"

namespace quench::heat {
namespace {

bool differs_by_member(const Formula& formula) { return formula.value.re.uses().members; }

bool varies_in_space(const Formula& formula) {
  return depends_on(formula.value.re, [](const Expr& leaf) {
    return leaf.op() == Op::kCoordinate || leaf.op() == Op::kIndex;
  });
}

// Whether the scan at most scales a shape that all members share.
bool is_averaged_alike(const Formula& formula) {
  const Expr& given = formula.value.re;
  if (!is_scanned(given) || coordinates_in(given) == 0) return true;
  const std::vector<Product> terms = separate(given);
  return terms.size() == 1 && coordinates_in(terms.front().rest) == 0;
}

// Whether a column is summed at the centres in every member, as the square of a difference is.
bool is_never_averaged(const Formula& column) {
  const auto is_left = [](std::span<const Expr> given) {
    const auto is_variable = [](const Expr& leaf) { return leaf.op() == Op::kVariable; };
    return !formula::is_affine(given.front(), is_variable) && separate(given.front()).size() > 1;
  };
  const std::array given{column.value.re};
  return is_left(given) && is_alike_in_all(given, is_left);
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

// A step that holds a jump in time takes all formulas at its middle, and any other at its start.
// So the members must have their jumps at the same times.
bool has_shared_jumps(const Model& model) {
  const auto is_jump = [](const Expr& node) { return can_jump(node) && node.uses().scalars; };
  const auto has_jump = [&](std::span<const Expr> formulas) {
    return std::ranges::any_of(formula::post_order(formulas), is_jump);
  };
  const std::vector<Expr> formulas = with_scalars(parts_of(model.formulas()));
  for (const Expr& node : formula::post_order(formulas)) {
    if (is_jump(node) && is_scanned(node)) return false;
  }
  return !has_jump(formulas) || is_alike_in_all(formulas, has_jump);
}

// The formulas that the stiffness is made of: the materials, and how fast each supply of heat falls
// with T.
std::vector<Expr> stiffness_terms(const Model& model) {
  const Expr temperature = Expr::variable(kTemperature);
  std::vector<Expr> terms = parts_of(model.conductivity);
  terms.insert(terms.end(),
               {model.capacity.value.re, sink_slope_of(Integrals()(model.source.value.re))});
  for (const Face& face : model.faces) {
    if (face.temperature) continue;
    terms.insert(terms.end(),
                 {sink_slope_of(face.flux.value.re),
                  sink_slope_of(face.convection.value.re * (face.ambient.value.re - temperature)),
                  face.emissivity.value.re * temperature});
  }
  return terms;
}

// RKL2 leaves a wider margin for a stiffness that changes, so the stiffness must change in all
// members or in none. A conductivity of 0 hides what the faces do, so it too must be 0 in all or in
// none.
bool has_shared_margin(const Model& model) {
  const auto changes = [](std::span<const Expr> term) {
    return term.front().uses().scalars ||
           depends_on(term.front(), [](const Expr& leaf) { return leaf.op() == Op::kVariable; });
  };
  const auto is_alike = [&](const Expr& term) { return is_alike_in_all({&term, 1}, changes); };
  const auto vanishes = [](const Formula& k) { return vanishes_for_some({&k.value.re, 1}); };
  return std::ranges::all_of(stiffness_terms(model), is_alike) &&
         std::ranges::none_of(model.conductivity, vanishes);
}

// Members with different numbers of stages are at different times within a step. The integrals in a
// source know only one time, and a GPU would round each member's own to the run's precision.
bool can_share_rkl2(const Model& model, Precision precision) {
  Integrals integrals;
  integrals(model.source.value.re);
  if (integrals.varies() || !has_shared_margin(model)) return false;
  const auto follows_time = [](const Formula& formula) { return formula.value.re.uses().scalars; };
  return precision == Precision::kDouble || !may_differ_in_stiffness(model) ||
         std::ranges::none_of(model.formulas(), follows_time);
}

}  // namespace

bool may_differ_in_stiffness(const Model& model) {
  return model.melting || std::ranges::any_of(stiffness_terms(model), [](const Expr& term) {
           return term.uses().members || term.uses().data;
         });
}

bool can_share_cells(const HeatProblem& problem, std::size_t stage) {
  const Model& model = problem.models[stage];
  const Stage& own = problem.stages[stage];
  if (model.method == Method::kImplicit || has_staircase(model)) return false;
  if (model.method != Method::kEuler &&
      (own.is_adaptive() || !can_share_rkl2(model, problem.precision)))
    return false;
  // A CapacityTable starts at the reference temperature, of which each member has its own.
  if (problem.precision == Precision::kSingle && !is_static(model.capacity.value.re)) return false;
  std::vector<Formula> averaged = stage == 0 ? problem.initial_formulas() : std::vector<Formula>();
  averaged.push_back(model.source);
  for (const NamedFormula& change : own.apply) averaged.push_back(change.formula);
  for (const ReducedColumn& column : own.observables.columns) {
    if (column.op == ReduceOp::kSum && !is_never_averaged(column.formula))
      averaged.push_back(column.formula);
  }
  for (const auto* operators : {&own.operators_in_apply, &own.operators_in_outputs}) {
    for (const Expr& node : *operators) {
      if (node.uses().integrals) averaged.push_back({node, ""});
    }
  }
  return has_shared_materials(model) && has_shared_faces(model) && has_shared_jumps(model) &&
         std::ranges::all_of(averaged, is_averaged_alike);
}

}  // namespace quench::heat

#include "solvers/heat/outputs.hpp"

#include <algorithm>
#include <bit>

#include "kernels/formula/operators.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/heat/averaging/slanted_edges.hpp"
#include "solvers/heat/probes/probe_places.hpp"

namespace quench::heat {

namespace {

bool names(const Formula& formula, VariableId id) {
  return uses(formula.value.re + formula.value.im, id);
}

bool names_any(const Value& value, VariableId first, VariableId end) {
  for (int id = first; id < end; ++id) {
    if (uses(value.re + value.im, static_cast<VariableId>(id))) return true;
  }
  return false;
}

void refuse_misplaced(const Formula& formula, bool is_output, bool is_of_face) {
  if (!is_of_face && names_any(formula.value, kNormal, kVariables))
    throw InputError(formula.origin + ": a normal may stand only in a boundary's formulas");
  if (!is_output && names_any(formula.value, kRate, kNormal))
    throw InputError(formula.origin + ": the flux and dT_dt may stand only in [output]");
  for (const Expr& node : formula::post_order(std::array{formula.value.re, formula.value.im})) {
    if (is_derivative(node.op()) && names_any(node, kRate, kNormal))
      throw InputError(formula.origin + ": the flux and dT_dt have no derivatives");
  }
}

// A difference across a jump in the conductivity, or in T at a seam, would mix the two sides.
// One along a slanted surface would follow the staircase.
void follow_flux(Formula& formula, const Model& model, const Stage& stage) {
  const bool has_jump = has_jump_in_conductivity(model) || has_slanted_edges(model, stage);
  formula.value = formula.value.each_part(Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (!is_derivative(node.op())) return std::nullopt;
    const Expr& argument = node.arguments()[0];
    const int axis = std::countr_zero(formula::axes_of(node));
    const bool is_slope = node.op() == Op::kFirstDerivative && argument.op() == Op::kVariable &&
                          uses(argument, kTemperature);
    return is_slope && (has_jump || model.jumps[axis]) ? Expr::variable(along(kGradient, axis))
                                                       : node;
  }));
}

// Whether a position lies between an open face and the centres beside it, along any of those axes.
bool is_beside_face(const HeatProblem& problem, const Grid& grid, AxisSet axes,
                    const std::array<double, kAxes>& at) {
  return problem.is_ever_open(kSurface) || std::ranges::any_of(axes_in(axes), [&](int axis) {
           const double index = grid.index_of(axis, at[axis]);
           return (index < 0 && problem.is_ever_open(2 * axis)) ||
                  (index > static_cast<double>(grid.points[axis] - 1) &&
                   problem.is_ever_open(2 * axis + 1));
         });
}

bool reads_peak_of_face(const HeatProblem& problem, const Stage& stage) {
  const auto is_of_peak = [](const auto& output) {
    return names(output.formula, kPeakTemperature);
  };
  const AxisSet all = first_axes(problem.dimensions);
  return std::ranges::any_of(stage.observables.probes,
                             [&](const Probe& probe) {
                               return is_of_peak(probe) &&
                                      is_beside_face(problem, stage.grid, all, probe.at);
                             }) ||
         std::ranges::any_of(stage.observables.views, [&](const OutputView& view) {
           return !view.is_sum && std::ranges::any_of(view.fields, is_of_peak) &&
                  is_beside_face(problem, stage.grid, view.axes, view.at);
         });
}

// A part may grow from stage to stage, so one stage in which the probe lies in it is enough.
void require_probes_in_part(const HeatProblem& problem) {
  const std::vector<Probe>& probes = problem.stages.front().observables.probes;
  for (std::size_t number = 0; number < probes.size(); ++number) {
    bool is_inside = false;
    for (std::size_t i = 0; i < problem.stages.size() && !is_inside; ++i)
      is_inside = is_in_part(problem.stages[i].observables.probes[number], problem.models[i],
                             problem.stages[i]);
    if (is_inside) continue;
    throw InputError(probes[number].formula.origin +
                     ": the probe lies outside the part, or in a piece of it that holds no cell's "
                     "centre. Move it onto the part, or add points");
  }
}

void keep_what_is_named(HeatProblem& problem, const std::set<VariableId>& named) {
  for (Model& model : problem.models) {
    model.keeps_surface_peak = problem.keeps_face_peak && problem.is_ever_open(kSurface);
    for (int axis = 0; axis < kAxes; ++axis)
      model.keeps_gradient[axis] = named.contains(along(kGradient, axis));
  }
  problem.keeps_peak = named.contains(kPeakTemperature);
  problem.derived_variables.assign(named.lower_bound(kRate), named.lower_bound(kNormal));
  if (named.lower_bound(kFlux) == named.lower_bound(kNormal)) return;
  for (std::size_t i = 0; i < problem.stages.size() && !problem.has_slanted_gradient; ++i)
    problem.has_slanted_gradient = has_slanted_edges(problem.models[i], problem.stages[i]);
}

}  // namespace

void prepare_outputs(HeatProblem& problem) {
  std::set<VariableId> named;
  const auto note = [&](const Formula& formula, bool is_output, bool is_of_face) {
    if (!formula.value.uses().data) return;
    refuse_misplaced(formula, is_output, is_of_face);
    for (const Expr& node : formula::post_order(std::array{formula.value.re, formula.value.im})) {
      if (node.op() == Op::kVariable) named.insert(static_cast<VariableId>(node.leaf().id));
    }
  };
  for (std::size_t i = 0; i < problem.stages.size(); ++i) {
    Stage& stage = problem.stages[i];
    const Model& model = problem.models[i];
    for (Formula* formula : stage.observables.all_formulas()) {
      if (formula->value.uses().operators > 0) follow_flux(*formula, model, stage);
      note(*formula, true, false);
    }
    for (const NamedFormula& change : stage.apply) note(change.formula, false, false);
    for (const Formula& formula : model.volume_formulas()) note(formula, false, false);
    for (const Face& face : model.faces) {
      for (const Formula& formula : face.formulas()) note(formula, false, true);
    }
    problem.keeps_face_peak |= reads_peak_of_face(problem, stage);
  }
  keep_what_is_named(problem, named);
  require_probes_in_part(problem);
}

}  // namespace quench::heat

#include "solvers/stage/stage.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

namespace quench {

Grid OutputView::grid_of(Grid grid) const {
  for (const int axis : axes_in(axes)) {
    grid.points[axis] = 1;
    grid.grading[axis] = {};
    if (is_sum) continue;
    // The cell's thickness is chosen so that its middle is exactly the slice's coordinate.
    const double half = at[axis] == 0 ? grid.length(axis) / 2 : std::fabs(at[axis]);
    grid.lower[axis] = at[axis] - half;
    grid.upper[axis] = at[axis] + half;
  }
  return grid;
}

std::string OutputView::describe() const {
  std::vector<std::string> parts;
  for (const int axis : axes_in(axes))
    parts.push_back(is_sum ? kAxisNames[axis] : fmt::format("{} = {}", kAxisNames[axis], at[axis]));
  return fmt::format("{}{}", is_sum ? "sum over " : "", fmt::join(parts, ", "));
}

std::vector<Formula> Observables::formulas(const Expr& solid_mask) const {
  std::vector<Formula> all;
  all.reserve(columns.size() + snapshot_fields.size());
  for (const ReducedColumn& column : columns) {
    all.push_back({select(solid_mask, column.formula.value, Value()), column.formula.origin});
  }
  for (const NamedFormula& field : snapshot_fields) all.push_back(field.formula);
  if (vortices && vortices->where) all.push_back(*vortices->where);
  for (const OutputView& view : views) {
    for (const auto& [name, formula] : view.fields) {
      if (view.is_sum) all.push_back({select(solid_mask, formula.value, Value()), formula.origin});
    }
  }
  return all;
}

std::vector<Formula*> Observables::all_formulas() {
  std::vector<Formula*> all;
  all.reserve(columns.size() + probes.size() + snapshot_fields.size());
  for (ReducedColumn& column : columns) all.push_back(&column.formula);
  for (Probe& probe : probes) all.push_back(&probe.formula);
  for (NamedFormula& field : snapshot_fields) all.push_back(&field.formula);
  for (OutputView& view : views) {
    for (NamedFormula& field : view.fields) all.push_back(&field.formula);
  }
  if (vortices && vortices->where) all.push_back(&*vortices->where);
  return all;
}

void Stage::extract_operators(int variables) {
  const auto extractor = [variables](std::vector<Expr>& operators) {
    Rewriter extract([&operators, variables](const Expr& node) -> std::optional<Expr> {
      if (node.uses().operators == 0) return node;
      if (!is_operator(node.op())) return std::nullopt;
      operators.push_back(node);
      return Expr::variable(variables + static_cast<int>(operators.size()) - 1);
    });
    return [extract, merge = formula::merger()](Formula& formula) mutable {
      Value& value = formula.value;
      if (value.uses().operators > 0) value = value.each_part(merge).each_part(extract);
    };
  };
  std::ranges::for_each(apply, extractor(operators_in_apply), &NamedFormula::formula);
  auto from_output = extractor(operators_in_outputs);
  for (Formula* formula : observables.all_formulas()) from_output(*formula);
}

}  // namespace quench

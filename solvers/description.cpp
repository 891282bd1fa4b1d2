#include "solvers/description.hpp"

namespace quench {

using formula::Expr;

namespace {

template <class Replace>
Expr with_clock_replaced(const Expr& expr, Replace replace) {
  return formula::Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (!node.uses().scalars) return node;
    if (node.op() != formula::Op::kScalar || node.leaf().id >= kClockScalars) return std::nullopt;
    return replace(node);
  })(expr);
}

}  // namespace

std::vector<Formula> Observables::formulas(const Expr& part) const {
  std::vector<Formula> all;
  all.reserve(columns.size() + snapshot_fields.size());
  for (const ReducedColumn& column : columns) {
    all.push_back({select(part, column.formula.value, formula::Value()), column.formula.origin});
  }
  for (const NamedFormula& field : snapshot_fields) all.push_back(field.formula);
  return all;
}

Expr delayed(const Expr& expr, double delay) {
  return with_clock_replaced(expr, [&](const Expr& time) { return time + delay; });
}

Expr frozen(const Expr& expr, const Clock& clock) {
  return with_clock_replaced(expr, [&](const Expr& time) { return clock.at(time.leaf().id); });
}

}  // namespace quench

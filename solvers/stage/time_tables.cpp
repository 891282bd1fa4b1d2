#include "solvers/stage/time_tables.hpp"

#include <algorithm>

#include "kernels/formula/calculus.hpp"
#include "kernels/formula/piecewise_linear.hpp"
#include "solvers/stage/time_signals.hpp"

namespace quench {
namespace {

// The argument of a call before it is clamped to the table's rows.
const Expr& unclamped_argument(const formula::TableCall& call) {
  const Expr& argument = *call.argument;
  const bool is_clamped =
      call.period == 0 && argument.op() == Op::kMin && argument.arguments()[0].op() == Op::kMax;
  return is_clamped ? argument.arguments()[0].arguments()[0] : argument;
}

}  // namespace

TimeTables::TimeTables(const Expr& formula, double start) {
  Rewriter at_start([&](const Expr& node) -> std::optional<Expr> {
    if (!is_clock(node)) return std::nullopt;
    return kTime.is(node) ? start : 0;
  });
  // Each call gives way to a variable, so that what remains shows how the formula uses the calls.
  const Expr rest = Rewriter([&](const Expr& node) -> std::optional<Expr> {
    const std::optional<formula::TableCall> call = formula::as_table_call(node);
    if (!call) return std::nullopt;
    const Expr& argument = unclamped_argument(*call);
    const Expr offset = at_start(argument);
    if (!offset.is_constant() || !formula::is_affine(argument, is_clock)) return std::nullopt;
    const Expr rate =
        formula::differential(argument, [](const Expr& leaf) { return is_clock(leaf) ? 1 : 0; });
    if (!rate.is_constant() || !(rate.constant() > 0)) return std::nullopt;
    calls_.push_back({call->leaf->table, call->period, offset.constant(), rate.constant()});
    return Expr::variable(static_cast<int>(calls_.size()));
  })(formula);
  is_linear_ = !calls_.empty() && formula.uses().uniform() &&
               formula::is_affine(rest, [](const Expr& leaf) { return !leaf.is_constant(); });
}

double TimeTables::next_row(double elapsed) const {
  double first = Interval::all().upper;
  for (const auto& [table, period, offset, rate] : calls_) {
    const double row = formula::TableRows(*table, period).next_row(offset + rate * elapsed);
    first = std::min(first, (row - offset) / rate);
  }
  return first;
}

}  // namespace quench

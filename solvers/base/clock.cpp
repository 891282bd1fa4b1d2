#include "solvers/base/clock.hpp"

#include <optional>

namespace quench {

namespace {

template <class Replace>
Expr with_clock_replaced(const Expr& expr, Replace replace) {
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (!node.uses().scalars) return node;
    if (!kTime.is(node) && !kStageTime.is(node)) return std::nullopt;
    return replace(node);
  })(expr);
}

}  // namespace

Expr delayed(const Expr& expr, const Expr& delay) {
  return with_clock_replaced(expr, [&](const Expr& time) { return time + delay; });
}

Expr frozen(const Expr& expr, const Clock& clock) {
  return with_clock_replaced(
      expr, [&](const Expr& time) { return kTime.is(time) ? clock.time : clock.stage_time; });
}

Expr on_clock(const Expr& expr, int number) {
  return with_clock_replaced(expr, [&](const Expr& time) -> Expr {
    return (kTime.is(time) ? kTime : kStageTime)[number];
  });
}

}  // namespace quench

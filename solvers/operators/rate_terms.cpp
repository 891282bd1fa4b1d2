#include "solvers/operators/rate_terms.hpp"

#include <algorithm>
#include <ranges>

#include "kernels/formula/operators.hpp"
#include "solvers/stage/state.hpp"

namespace quench {
namespace {

// What `expr` depends on, where an integral counts as a number.
formula::Uses local_uses(const Expr& expr) {
  if (expr.uses().operators == 0) return expr.uses();
  return Rewriter([](const Expr& node) -> std::optional<Expr> {
           if (node.uses().operators == 0) return node;
           return is_integral(node.op()) ? std::optional(Expr::scalar(0)) : std::nullopt;
         })(expr)
      .uses();
}

using NodeTest = std::function<bool(const Expr&)>;

// The arguments of a node that is linear in them, each with its factor.
std::vector<ScaledTerm> linear_arguments(const Expr& node, const NodeTest& is_factor) {
  const std::span<const Expr> a = node.arguments();
  switch (node.op()) {
    case Op::kNegate: return {{-1, a[0]}};
    case Op::kAdd: return {{1, a[0]}, {1, a[1]}};
    case Op::kSubtract: return {{1, a[0]}, {-1, a[1]}};
    case Op::kMultiply:
      if (is_factor(a[0])) return {{a[0], a[1]}};
      if (is_factor(a[1])) return {{a[1], a[0]}};
      return {};
    case Op::kDivide:
      if (is_factor(a[1])) return {{1 / a[1], a[0]}};
      return {};
    case Op::kSelect:
      if (is_factor(a[0])) return {{1 - equal(a[0], 0), a[1]}, {equal(a[0], 0), a[2]}};
      return {};
    default: return {};
  }
}

// Each node gathers its factor from all its users, so a shared node is visited once.
std::vector<ScaledTerm> scaled_terms(const Expr& expr, const NodeTest& is_factor,
                                     const NodeTest& is_whole) {
  std::unordered_map<const void*, Expr> factors{{expr.identity(), 1}};
  std::vector<ScaledTerm> terms;
  const std::vector<Expr> nodes = formula::post_order({&expr, 1});
  for (const Expr& node : std::views::reverse(nodes)) {
    const Expr factor = factors[node.identity()];
    if (factor.is(0) || node.is(0)) continue;
    const std::vector<ScaledTerm> parts =
        is_whole(node) ? std::vector<ScaledTerm>{} : linear_arguments(node, is_factor);
    if (parts.empty()) terms.push_back({factor, node});
    for (const auto& [scale, part] : parts)
      factors[part.identity()] = factors[part.identity()] + factor * scale;
  }
  return terms;
}

Factored factored_operation(const Expr& node, const std::array<Factored, 3>& of) {
  const std::span<const Expr> arguments = node.arguments();
  const auto& [a, b, c] = of;
  const Op op = node.op();
  if (a.cofactor.is(0) && b.cofactor.is(0) && c.cofactor.is(0)) return {0, node};
  if (op == Op::kNegate || op == Op::kAdd || op == Op::kSubtract)
    return {Expr::apply(op, a.cofactor, b.cofactor), Expr::apply(op, a.rest, b.rest)};
  if ((op == Op::kMultiply || op == Op::kDivide) && !a.cofactor.is(0)) {
    return {Expr::apply(op, a.cofactor, arguments[1]),
            a.rest.is(0) ? 0 : Expr::apply(op, a.rest, arguments[1])};
  }
  if (op == Op::kMultiply) return {arguments[0] * b.cofactor, arguments[0] * b.rest};
  if (op == Op::kSelect && !(b.cofactor.is(0) && c.cofactor.is(0)))
    return {select(arguments[0], b.cofactor, c.cofactor), select(arguments[0], b.rest, c.rest)};
  return {0, node};
}

class CompactPairs {
 public:
  explicit CompactPairs(AxisSet axes) : axes_(axes) {}

  Expr operator()(const Expr& expr) { return rewrite_(expr); }

 private:
  std::optional<Expr> paired(const Expr& node) {
    if (node.uses().operators < 2 || is_integral(node.op())) return node;
    if (node.op() != Op::kFirstDerivative || (axes_of(node) & axes_) == 0) return std::nullopt;
    const AxisSet along = axes_of(node);
    const int axis = axes_in(along).front();
    if (const int order = order_along(node, axis); order % 2 == 1)
      return order > 1 ? std::optional(node) : std::nullopt;
    Expr rest = node.arguments().front();
    Expr sum = 0;
    for (const Expr& inner : outermost_derivatives(rest)) {
      if (inner.op() != Op::kFirstDerivative || axes_of(inner) != along ||
          order_along(inner, axis) % 2 == 0)
        continue;
      const Factored parts = factored(rest, inner);
      const Expr f = rewrite_(inner.arguments().front());
      sum = sum + (local_uses(parts.cofactor).uniform_in_space()
                       ? parts.cofactor * Expr::apply_operator(Op::kSecondDerivative, along, f)
                       : Expr::apply_operator(Op::kDiffusion, along, f, rewrite_(parts.cofactor)));
      rest = parts.rest;
    }
    if (sum.is(0)) return std::nullopt;
    return sum + Expr::apply_operator(Op::kFirstDerivative, along, rewrite_(rest));
  }

  AxisSet axes_;
  Rewriter rewrite_{[this](const Expr& node) { return paired(node); }};
};

}  // namespace

std::optional<int> field_read_by(const Expr& leaf) {
  if (leaf.op() == Op::kVariable) return static_cast<int>(leaf.leaf().id / 2);
  if (kState.is_loaded_by(leaf)) return static_cast<int>(leaf.leaf().id);
  return std::nullopt;
}

bool reads_field(const Expr& expr, const std::function<bool(int)>& chosen) {
  bool found = false;
  Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (const std::optional<int> field = field_read_by(node)) found = found || chosen(*field);
    return is_integral(node.op()) ? std::optional(node) : std::nullopt;
  })(expr);
  return found;
}

int order_along(const Expr& expr, int axis, std::optional<int> field) {
  constexpr int kAbsent = -1000;
  std::unordered_map<const void*, int> orders;
  for (const Expr& node : formula::post_order({&expr, 1})) {
    std::array of{kAbsent, kAbsent, kAbsent};
    std::ranges::transform(node.arguments(), of.begin(),
                           [&](const Expr& argument) { return orders.at(argument.identity()); });
    if (is_derivative(node.op()) && (axes_of(node) & axis_bit(axis))) {
      of[0] += node.op() == Op::kFirstDerivative ? 1 : 2;
      ++of[1];
    }
    const int own = !field || field_read_by(node) == field ? 0 : kAbsent;
    orders[node.identity()] = is_integral(node.op()) ? own : std::max(own, std::ranges::max(of));
  }
  return std::max(orders.at(expr.identity()), 0);
}

bool ScaledTerm::is_divergence_along(int axis) const {
  return is_derivative(node.op()) && (axes_of(node) & ~local_uses(factor).axes & axis_bit(axis));
}

std::vector<ScaledTerm> uniformly_scaled_terms(const Expr& expr) {
  const auto is_uniform = [](const Expr& node) { return node.uses().axes == 0; };
  return scaled_terms(expr, is_uniform, is_uniform);
}

std::vector<ScaledTerm> terms_of_rate(const Expr& rate) {
  return scaled_terms(
      rate, [](const Expr& node) { return !local_uses(node).data; },
      [](const Expr& node) { return node.uses().operators == 0; });
}

Factored factored(const Expr& expr, const Expr& node) {
  std::unordered_map<const void*, Factored> known;
  for (const Expr& part : formula::post_order({&expr, 1})) {
    std::array<Factored, 3> of;
    std::ranges::transform(part.arguments(), of.begin(),
                           [&](const Expr& argument) { return known.at(argument.identity()); });
    known[part.identity()] =
        part.identity() == node.identity() ? Factored{1, 0} : factored_operation(part, of);
  }
  return known.at(expr.identity());
}

std::vector<Expr> outermost_derivatives(const Expr& expr) {
  std::vector<Expr> found;
  Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (is_derivative(node.op())) found.push_back(node);
    return is_operator(node.op()) || node.uses().operators == 0 ? std::optional(node)
                                                                : std::nullopt;
  })(expr);
  return found;
}

Expr with_compact_pairs(const Expr& expr, AxisSet axes) {
  return axes == 0 ? expr : CompactPairs(axes)(expr);
}

}  // namespace quench

#include "solvers/problem/spatial_parts.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_set>

namespace quench {
namespace {

// A piecewise linear table is read from a fixed column, and an array at the point's own cell.
bool has_only_point_values(const Expr& node) {
  if (node.op() != Op::kLookup) return node.op() == Op::kDraw || node.op() == Op::kDecode;
  return !node.arguments()[0].is_constant() || node.leaf().table->shape[0] == 1;
}

enum class Detail : std::uint8_t { kNone, kPolynomial, kAny };

// How each node depends on the coordinates.
std::unordered_map<const void*, Detail> details_of(const Expr& formula) {
  std::unordered_map<const void*, Detail> details;
  for (const Expr& node : formula::post_order({&formula, 1})) {
    const Op op = node.op();
    Detail own = op == Op::kCoordinate ? Detail::kPolynomial : Detail::kNone;
    for (const Expr& argument : node.arguments())
      own = std::max(own, details.at(argument.identity()));
    const bool keeps_polynomials =
        op == Op::kCoordinate || op == Op::kNegate || op == Op::kAdd || op == Op::kSubtract ||
        op == Op::kMultiply || is_operator(op) ||
        (op == Op::kDivide && details.at(node.arguments()[1].identity()) == Detail::kNone);
    if (own == Detail::kPolynomial && !keeps_polynomials) own = Detail::kAny;
    details.emplace(node.identity(), has_only_point_values(node) ? Detail::kNone : own);
  }
  return details;
}

using ScaledTerm = std::pair<Expr, Expr>;  // a node, and its constant factor

// The parts of a term, the last first, or none if it cannot be split.
std::vector<ScaledTerm> split_term(const Expr& node, const Expr& factor,
                                   const std::unordered_map<const void*, Detail>& details) {
  const Op op = node.op();
  const std::span<const Expr> a = node.arguments();
  const auto is_uniform = [&](int i) { return details.at(a[i].identity()) == Detail::kNone; };
  const auto scaled = [&](const Expr& by) {
    return by.is_constant() ? Expr::apply(op, factor, by) : factor;
  };
  if (op == Op::kAdd) return {{a[1], factor}, {a[0], factor}};
  if (op == Op::kSubtract) return {{a[1], -factor}, {a[0], factor}};
  if (op == Op::kNegate) return {{a[0], -factor}};
  if ((op == Op::kMultiply || op == Op::kDivide) && is_uniform(1)) return {{a[0], scaled(a[1])}};
  if (op == Op::kMultiply && is_uniform(0)) return {{a[1], scaled(a[0])}};
  if ((op == Op::kSelect || op == Op::kWhere) && is_uniform(0))
    return {{a[2], factor}, {a[1], factor}};
  std::vector<ScaledTerm> parts;
  if (is_operator(op)) {
    for (const Expr& argument : a) parts.emplace_back(argument, factor);
  }
  return parts;
}

}  // namespace

Value of_position_alone(const Value& formula, const Clock& clock) {
  Rewriter reduce([&](const Expr& node) -> std::optional<Expr> {
    if (node.is_constant() || node.op() == Op::kCoordinate) return node;
    if (kTime.is(node)) return clock.time;
    if (kStageTime.is(node)) return clock.stage_time;
    if (!node.arguments().empty() && !has_only_point_values(node) && !is_operator(node.op()))
      return std::nullopt;
    // The constants differ and are not round, so that u - v and u (1 - u) do not vanish.
    return 0.3 + 0.4 * std::fmod(0.618 * static_cast<double>(node.leaf().id % 97 + 1), 1);
  });
  return formula.each_part(reduce);
}

std::vector<Expr> spatial_terms(const Expr& formula) {
  constexpr std::size_t kMostTerms = 64;
  constexpr std::size_t kMostVisits = 4096;
  const auto details = details_of(formula);

  std::vector<Expr> terms;
  std::unordered_set<const void*> seen;
  Expr sum = 0;
  std::vector<ScaledTerm> pending{{formula, 1}};
  for (std::size_t visits = 0; !pending.empty(); ++visits) {
    const auto [node, factor] = pending.back();
    pending.pop_back();
    if (details.at(node.identity()) != Detail::kAny) continue;
    const std::vector<ScaledTerm> parts =
        visits < kMostVisits ? split_term(node, factor, details) : std::vector<ScaledTerm>{};
    pending.insert(pending.end(), parts.begin(), parts.end());
    if (!parts.empty()) continue;
    sum = sum + factor * node;
    if (terms.size() < kMostTerms && seen.insert(node.identity()).second)
      terms.push_back(factor * node);
  }
  // Two steps, each harmless, may add up to a thin barrier.
  if (terms.size() > 1) terms.push_back(sum);
  return terms;
}

}  // namespace quench

#include "kernels/formula/parity.hpp"

#include <algorithm>

namespace quench::formula {
namespace {

Parity parity_of_sum(Parity a, Parity b) { return a == b ? a : Parity::kNeither; }

Parity parity_of_product(Parity a, Parity b) {
  if (a == Parity::kNeither || b == Parity::kNeither) return Parity::kNeither;
  return a == b ? Parity::kEven : Parity::kOdd;
}

// The parity of an operation with an argument that is not even.
Parity parity_of_operation(const Expr& node, const std::array<Parity, 3>& of) {
  constexpr std::array kOddFunctions{Op::kNegate, Op::kSin,  Op::kTan, Op::kAsin, Op::kAtan,
                                     Op::kSinh,   Op::kTanh, Op::kErf, Op::kSign};
  constexpr std::array kEvenFunctions{Op::kAbs, Op::kHypot, Op::kCos, Op::kCosh, Op::kNonFinite};
  const auto& [a, b, c] = of;
  const Op op = node.op();
  if (op == Op::kAdd || op == Op::kSubtract) return parity_of_sum(a, b);
  if (op == Op::kMultiply || op == Op::kDivide) return parity_of_product(a, b);
  if (op == Op::kFma) return parity_of_sum(parity_of_product(a, b), c);
  if ((op == Op::kSelect || op == Op::kWhere) && a != Parity::kNeither) {
    if (node.arguments()[1].is(0)) return c;
    return node.arguments()[2].is(0) ? b : parity_of_sum(b, c);
  }
  if (std::ranges::count(kOddFunctions, op) > 0) return a;
  const bool is_even =
      std::ranges::count(kEvenFunctions, op) > 0 && a != Parity::kNeither && b != Parity::kNeither;
  return is_even ? Parity::kEven : Parity::kNeither;
}

}  // namespace

Parity parity_of(const Expr& expr, const std::function<Parity(const Expr&)>& of_leaf) {
  std::unordered_map<const void*, Parity> known;
  for (const Expr& node : post_order({&expr, 1})) {
    std::array of{Parity::kEven, Parity::kEven, Parity::kEven};
    std::ranges::transform(node.arguments(), of.begin(),
                           [&](const Expr& argument) { return known.at(argument.identity()); });
    Parity own = Parity::kEven;
    const bool is_fixed = node.is_constant() || node.op() == Op::kMember;
    if (is_operator(node.op()) || (node.arguments().empty() && !is_fixed)) {
      own = of_leaf(node);
    } else if (std::ranges::count(of, Parity::kEven) < std::ssize(of)) {
      own = parity_of_operation(node, of);
    }
    known.emplace(node.identity(), own);
  }
  return known.at(expr.identity());
}

}  // namespace quench::formula

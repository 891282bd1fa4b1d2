#include "kernels/formula/calculus.hpp"

#include <algorithm>
#include <numbers>
#include <ranges>

#include "kernels/formula/bessel.hpp"

namespace quench::formula {
namespace {

using Three = std::array<Expr, 3>;

// The recurrence that does not divide by x, and so holds at x = 0.
Expr derivative_of_bessel(const Expr& f, const Expr& x) {
  const int order = point_math::bessel_order(f.arguments()[1].constant());
  const Expr above = (f.op() == Op::kBesselI ? 1 : -1) * bessel(f.op(), order + 1, x);
  return order == 0 ? above : (bessel(f.op(), order - 1, x) + above) / 2;
}

// The derivative of a function of one variable.
Expr derivative_of(const Expr& f, const Expr& a) {
  const auto of = [](Op op, const Expr& x) { return Expr::apply(op, x); };
  constexpr double kErfFactor = 2 * std::numbers::inv_sqrtpi;
  switch (f.op()) {
    case Op::kNegate: return -1;
    case Op::kToSingle: return 1;
    case Op::kAbs: return of(Op::kSign, a);
    case Op::kSqrt: return 0.5 / f;
    case Op::kExp: return f;
    case Op::kLog: return 1 / a;
    case Op::kLog10: return std::numbers::log10e / a;
    case Op::kSin: return of(Op::kCos, a);
    case Op::kCos: return -of(Op::kSin, a);
    case Op::kTan: return 1 + square(f);
    case Op::kSinPi: return std::numbers::pi * of(Op::kCosPi, a);
    case Op::kCosPi: return -std::numbers::pi * of(Op::kSinPi, a);
    case Op::kAsin: return 1 / of(Op::kSqrt, 1 - square(a));
    case Op::kAcos: return -1 / of(Op::kSqrt, 1 - square(a));
    case Op::kAtan: return 1 / (1 + square(a));
    case Op::kSinh: return of(Op::kCosh, a);
    case Op::kCosh: return of(Op::kSinh, a);
    case Op::kTanh: return 1 - square(f);
    case Op::kErf: return kErfFactor * of(Op::kExp, -square(a));
    case Op::kErfc: return -kErfFactor * of(Op::kExp, -square(a));
    case Op::kBesselJ:
    case Op::kBesselY:
    case Op::kBesselI: return derivative_of_bessel(f, a);
    default: return 0;
  }
}

// Returns n if `product` is n factors of `base`, which is how small powers are stored, and
// otherwise 0.
int count_factors(const Expr& product, const Expr& base) {
  constexpr int kMostFactors = 16;
  int count = 0;
  std::vector<Expr> pending{product};
  while (!pending.empty() && count + std::ssize(pending) <= kMostFactors) {
    const Expr factor = pending.back();
    pending.pop_back();
    if (factor.identity() == base.identity()) {
      ++count;
    } else if (factor.op() == Op::kMultiply) {
      pending.insert(pending.end(), factor.arguments().begin(), factor.arguments().end());
    } else {
      return 0;
    }
  }
  return pending.empty() ? count : 0;
}

// The derivative of u^n sqrt(u) by u, without the division that the product rule would leave.
std::optional<Expr> derivative_of_half_power(const Expr& f) {
  if (f.op() != Op::kMultiply || f.arguments()[1].op() != Op::kSqrt) return std::nullopt;
  const Expr& base = f.arguments()[1].arguments()[0];
  const int whole = count_factors(f.arguments()[0], base);
  if (whole == 0) return std::nullopt;
  return (whole + 0.5) * Expr::apply(Op::kPower, base, whole - 0.5);
}

Expr chain_rule(const Expr& f, const Three& arguments, const Three& changes) {
  const auto& [a, b, c] = arguments;
  const auto& [da, db, dc] = changes;
  switch (f.op()) {
    case Op::kAdd: return da + db;
    case Op::kSubtract: return da - db;
    case Op::kMultiply: return da * b + a * db;
    case Op::kFma: return fma(da, b, fma(a, db, dc));
    case Op::kDivide: return (da - f * db) / b;
    case Op::kPower:
      return b * Expr::apply(Op::kPower, a, b - 1) * da + f * Expr::apply(Op::kLog, a) * db;
    case Op::kSelect:
    case Op::kWhere: return Expr::apply(f.op(), a, db, dc);
    case Op::kMin: return select(less(a, b), da, db);
    case Op::kMax: return select(less(b, a), da, db);
    case Op::kMod: return da - Expr::apply(Op::kFloor, a / b) * db;
    case Op::kHypot: return (a * da + b * db) / f;
    case Op::kAtan2: return (b * da - a * db) / (square(a) + square(b));
    default: return derivative_of(f, a) * da;
  }
}

constexpr int kNonlinear = 2;

int degree_of(Op op, int a, int b, int c) {
  switch (op) {
    case Op::kNegate:
    case Op::kAdd:
    case Op::kSubtract: return std::max(a, b);
    case Op::kMultiply:
    case Op::kFma: return std::min(std::max(a + b, c), kNonlinear);
    case Op::kDivide: return b > 0 ? kNonlinear : a;
    case Op::kSelect:
    case Op::kWhere: return a > 0 ? kNonlinear : std::max(b, c);
    default: return a + b + c > 0 ? kNonlinear : 0;
  }
}

// The degree of `expr` in the chosen leaves: 0, 1 or kNonlinear.
int degree(const Expr& expr, const LeafTest& chosen) {
  std::unordered_map<const void*, int> degrees;
  for (const Expr& node : post_order({&expr, 1})) {
    std::array<int, 3> of{};
    std::ranges::transform(node.arguments(), of.begin(),
                           [&](const Expr& argument) { return degrees.at(argument.identity()); });
    degrees[node.identity()] = node.arguments().empty() ? static_cast<int>(chosen(node))
                                                        : degree_of(node.op(), of[0], of[1], of[2]);
  }
  return degrees.at(expr.identity());
}

}  // namespace

bool depends_on(const Expr& expr, const LeafTest& chosen) { return degree(expr, chosen) > 0; }
bool is_affine(const Expr& expr, const LeafTest& chosen) {
  return degree(expr, chosen) < kNonlinear;
}

Expr differential(const Expr& expr, const std::function<Expr(const Expr& leaf)>& change) {
  std::unordered_map<const void*, Expr> changes;
  for (const Expr& node : post_order({&expr, 1})) {
    Three arguments;
    Three theirs;
    for (std::size_t i = 0; i < node.arguments().size(); ++i) {
      arguments[i] = node.arguments()[i];
      theirs[i] = changes.at(arguments[i].identity());
    }
    const bool is_given = node.arguments().empty() || is_operator(node.op());
    Expr own = is_given && node.op() != Op::kMember ? change(node) : 0;
    if (!is_given && !std::ranges::all_of(theirs, [](const Expr& d) { return d.is(0); })) {
      const std::optional<Expr> slope = derivative_of_half_power(node);
      own = slope ? *slope * changes.at(arguments[1].arguments()[0].identity())
                  : chain_rule(node, arguments, theirs);
    }
    changes.emplace(node.identity(), own);
  }
  return changes.at(expr.identity());
}

std::vector<Partial> gradient(const Expr& expr) {
  std::unordered_map<const void*, Expr> slopes{{expr.identity(), 1}};  // d expr / d node
  std::vector<Partial> partials;
  const std::vector<Expr> nodes = post_order({&expr, 1});
  for (const Expr& node : std::views::reverse(nodes)) {
    const Expr slope = slopes[node.identity()];
    if (slope.is(0) || node.is_constant()) continue;
    if (node.op() == Op::kMember || !node.member_values().empty()) continue;
    if (node.arguments().empty() || is_operator(node.op())) {
      partials.push_back({node, slope});
      continue;
    }
    Three arguments;
    std::ranges::copy(node.arguments(), arguments.begin());
    for (std::size_t i = 0; i < node.arguments().size(); ++i) {
      Three unit;
      unit[i] = 1;
      Expr& theirs = slopes[arguments[i].identity()];
      theirs = theirs + slope * chain_rule(node, arguments, unit);
    }
  }
  return partials;
}

bool may_be_undefined(const Expr& expr) {
  return std::ranges::any_of(post_order({&expr, 1}), [](const Expr& node) {
    constexpr std::array kPartial{Op::kSqrt, Op::kLog,  Op::kLog10,  Op::kPower,
                                  Op::kAsin, Op::kAcos, Op::kBesselY};
    if (node.op() == Op::kDivide) return !node.arguments()[1].uses().uniform_in_space();
    return !node.uses().uniform_in_space() && std::ranges::count(kPartial, node.op()) > 0;
  });
}

}  // namespace quench::formula

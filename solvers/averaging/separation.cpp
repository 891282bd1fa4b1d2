#include "solvers/averaging/separation.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "kernels/formula/piecewise_linear.hpp"
#include "solvers/averaging/quadrature.hpp"

namespace quench {

namespace {

enum Dependence : std::uint8_t { kOnPosition = 1, kOnNormal = 2, kOnTime = 4, kOnOthers = 8 };

// What each node of some formulas depends on.
class Dependences {
 public:
  explicit Dependences(formula::LeafTest is_normal = {}, Arrays arrays = Arrays::kStayInRest)
      : is_normal_(std::move(is_normal)),
        of_arrays_(arrays == Arrays::kStayInRest ? kOnOthers : kOnPosition) {}

  unsigned operator()(const Expr& root) {
    if (const auto known = known_.find(root.identity()); known != known_.end())
      return known->second.second;
    for (const Expr& node : formula::post_order({&root, 1}))
      known_.try_emplace(node.identity(), node, of_node(node));
    return known_.at(root.identity()).second;
  }

 private:
  [[nodiscard]] unsigned of_node(const Expr& node) const {
    const Op op = node.op();
    if (op == Op::kCoordinate) return kOnPosition;
    if (op == Op::kScalar) return kOnTime;
    if (op == Op::kDraw || (op == Op::kLookup && node.leaf().table->is_cellwise)) return of_arrays_;
    if (node.arguments().empty() && !node.is_constant())
      return is_normal_ && is_normal_(node) ? kOnNormal : kOnOthers;
    unsigned all = 0;
    for (const Expr& argument : node.arguments()) all |= known_.at(argument.identity()).second;
    return all;
  }

  formula::LeafTest is_normal_;
  Dependence of_arrays_;
  std::unordered_map<const void*, std::pair<Expr, unsigned>> known_;
};

bool is_comparison(const Expr& node) {
  return node.op() == Op::kLess || node.op() == Op::kLessEqual || node.op() == Op::kEqual;
}

// Whether the node is `value` where that is defined, and NaN elsewhere.
bool is_guard(const Expr& node) {
  return node.op() == Op::kSelect && node.arguments()[2].is_constant() &&
         std::isnan(node.arguments()[2].constant());
}

// Guards are dropped, because the checks of a deck have already looked for NaN.
Expr unguarded(const Expr& formula) {
  return Rewriter(
      [](const Expr& node) { return node.uses().axes == 0 ? std::optional(node) : std::nullopt; },
      [](const Expr& node) { return is_guard(node) ? node.arguments()[1] : node; })(formula);
}

Expr guarded_times(const Expr& first, const Expr& second) {
  if (first.is_constant() || !second.uses().may_be_nan) return first * second;
  return select(first, first * second, 0);
}

Product times(const Product& a, const Product& b) {
  return {guarded_times(a.support, b.support), a.profile * b.profile,
          guarded_times(a.facing, b.facing), guarded_times(a.moving, b.moving),
          guarded_times(a.rest, b.rest)};
}

class Separator {
 public:
  using Sum = std::vector<Product>;

  explicit Separator(Dependences dependence) : dependence_(std::move(dependence)) {}

  Sum operator()(const Expr& formula) {
    const auto is_whole = [&](const Expr& node) {
      return !is_mixed(node) || formula::as_table_call(node);
    };
    return terms_of(as_arithmetic(unguarded(formula), is_whole), 0, true);
  }

 private:
  static constexpr std::size_t kMostTerms = 256;
  static constexpr int kDeepest = 300;
  static constexpr int kMostVisits = 20'000;

  bool is_mixed(const Expr& node) {
    const unsigned on = dependence_(node);
    return (on & (kOnPosition | kOnNormal)) != 0 && on != kOnPosition && on != kOnNormal;
  }

  Sum as_one_factor(const Expr& node) {
    if (node.is(0)) return {};
    const unsigned on = dependence_(node);
    Product product;
    if (on == kOnPosition) {
      (is_piecewise_constant(node) ? product.support : product.profile) = node;
    } else if ((on & ~kOnPosition) == kOnNormal) {
      product.facing = node;
    } else {
      (on == (kOnPosition | kOnTime) ? product.moving : product.rest) = node;
    }
    return {product};
  }

  static Sum product_of(const Sum& a, const Sum& b) {
    Sum all;
    for (const Product& left : a) {
      for (const Product& right : b) all.push_back(times(left, right));
    }
    return all;
  }

  static Sum sum_of(Sum a, const Sum& b) {
    a.insert(a.end(), b.begin(), b.end());
    return a;
  }

  // exp(a + b) is exp(a) exp(b), if a is of position alone and b is of the other axes and of more.
  // Other splits could overflow where the whole does not.
  std::optional<Sum> factors_of_exponential(const Expr& exponent) {
    std::vector<Expr> addends;
    for (std::vector pending{std::pair(exponent, 1.0)};
         !pending.empty() && addends.size() < kMostTerms;) {
      const auto [node, sign] = pending.back();
      pending.pop_back();
      const bool is_sum =
          node.op() == Op::kAdd || node.op() == Op::kSubtract || node.op() == Op::kNegate;
      if (!is_sum || !is_mixed(node)) {
        addends.push_back(sign * node);
        continue;
      }
      if (node.op() != Op::kNegate) pending.emplace_back(node.arguments().front(), sign);
      pending.emplace_back(node.arguments().back(), node.op() == Op::kAdd ? sign : -sign);
    }
    AxisSet others = 0;
    for (const Expr& addend : addends) {
      if (dependence_(addend) == kOnTime || addends.size() >= kMostTerms) return std::nullopt;
      if (dependence_(addend) != kOnPosition) others |= coordinates_in(addend);
    }
    std::array<Expr, 2> parts;
    for (const Expr& addend : addends) {
      Expr& part = parts.at(
          dependence_(addend) == kOnPosition && (coordinates_in(addend) & others) == 0 ? 0 : 1);
      part = part + addend;
    }
    return product_of(as_one_factor(Expr::apply(Op::kExp, parts[0])),
                      as_one_factor(Expr::apply(Op::kExp, parts[1])));
  }

  // Sums of position alone are split too if `splits`, so that a small feature is not judged beside
  // a large one. Within a product of such sums they are not, since that would only expand it.
  // NOLINTNEXTLINE(misc-no-recursion): kDeepest limits it
  Sum terms_of(const Expr& node, int depth, bool splits) {
    const unsigned on = dependence_(node);
    if ((on & (kOnPosition | kOnNormal)) == 0 || depth > kDeepest || ++visits_ > kMostVisits)
      return as_one_factor(node);
    splits |= is_mixed(node);
    const std::span<const Expr> of = node.arguments();
    // NOLINTNEXTLINE(misc-no-recursion)
    const auto part = [&](int i) { return terms_of(of[i], depth + 1, splits); };
    const Sum minus{{.rest = -1}};
    std::optional<Sum> all;
    if (node.op() == Op::kMultiply) {
      splits &= is_mixed(node) || of[0].is_constant() || of[1].is_constant();
      const Sum left = part(0);
      const Sum right = part(1);
      if (left.size() * right.size() <= kMostTerms) all = product_of(left, right);
    } else if (node.op() == Op::kDivide && (is_mixed(node) || of[1].is_constant())) {
      all = product_of(part(0), as_one_factor(1 / of[1]));
    } else if (node.op() == Op::kExp && is_mixed(node)) {
      all = factors_of_exponential(of[0]);
    } else if (node.op() == Op::kNegate) {
      all = product_of(minus, part(0));
    } else if (splits && (node.op() == Op::kAdd || node.op() == Op::kSubtract)) {
      all = sum_of(part(0), node.op() == Op::kAdd ? part(1) : product_of(minus, part(1)));
    } else if (splits && node.op() == Op::kSelect) {
      // as_arithmetic() has left a condition that is whole, or the guard of a product.
      if (is_mixed(of[0]) && of[2].is(0)) return part(1);
      const Expr fails = equal(of[0], 0);
      all = sum_of(product_of(as_one_factor(equal(fails, 0)), part(1)),
                   product_of(as_one_factor(fails), part(2)));
    }
    return all && all->size() <= kMostTerms ? *std::move(all) : as_one_factor(node);
  }

  Dependences dependence_;
  int visits_ = 0;
};

// The outermost condition on position alone, if there is one.
std::optional<Expr> outermost_condition(const Expr& formula, Dependences& dependence) {
  const std::vector<Expr> nodes = formula::post_order({&formula, 1});
  for (const Expr& node : std::views::reverse(nodes)) {
    if (is_comparison(node) && dependence(node) == kOnPosition) return node;
  }
  return std::nullopt;
}

// A formula without conditions on position, as one product with its constants in the profile.
Product as_one_law(const Expr& formula, Arrays arrays) {
  Dependences dependence({}, arrays);
  if ((dependence(formula) & ~kOnPosition) == 0) return {.profile = formula};
  const std::vector<Product> terms = Separator(std::move(dependence))(formula);
  if (terms.size() != 1) return {.rest = formula};
  return {.profile = terms[0].spatial(), .rest = terms[0].moving * terms[0].rest};
}

}  // namespace

AxisSet coordinates_in(const Expr& formula) {
  AxisSet axes = 0;
  for (const Expr& node : formula::post_order({&formula, 1}))
    axes |= node.op() == Op::kCoordinate ? node.uses().axes : 0;
  return axes;
}

bool is_spatial(const Expr& formula) { return (Dependences()(formula) & ~kOnPosition) == 0; }

Expr as_arithmetic(const Expr& formula, const formula::LeafTest& is_whole) {
  // The nodes that lie between 0 and 1, each with its complement.
  std::unordered_map<const void*, std::pair<Expr, Expr>> truths;
  const auto noted = [&](const Expr& truth, const Expr& falsity) {
    truths.try_emplace(truth.identity(), truth, falsity);
    truths.try_emplace(falsity.identity(), falsity, truth);
    return truth;
  };
  const auto is_truth = [&](const Expr& node) {
    return is_comparison(node) || truths.contains(node.identity());
  };
  const auto negation = [&](const Expr& node) {
    if (truths.contains(node.identity())) return truths.at(node.identity()).second;
    if (is_comparison(node) && !is_whole(node)) return noted(1 - node, node);
    const Expr falsity = equal(node, 0);
    return noted(falsity, is_comparison(node) ? node : equal(falsity, 0));
  };
  // `and` tests a sum of falsehoods for 0, and `or` negates a product of them.
  const auto falsity_of = [&](const Expr& node) {
    const std::span<const Expr> of = node.arguments();
    const bool is_logic =
        !is_whole(node) && !is_truth(node) && of.size() == 2 && is_truth(of[0]) && is_truth(of[1]);
    if (is_logic && node.op() == Op::kMultiply) return noted(1 - node, node);
    if (!is_logic || node.op() != Op::kAdd) return negation(node);
    const Expr neither = negation(of[0]) * negation(of[1]);
    return noted(neither, 1 - neither);
  };
  const auto finish = [&](const Expr& node) -> Expr {
    const std::span<const Expr> of = node.arguments();
    if (is_guard(node)) return of[1];
    if (node.op() == Op::kEqual && of[1].is(0)) return falsity_of(of[0]);
    if (node.op() != Op::kSelect || is_whole(of[0])) return node;
    const Expr fails = falsity_of(of[0]);
    return guarded_times(negation(fails), of[1]) + guarded_times(fails, of[2]);
  };
  return Rewriter(
      [&](const Expr& node) { return is_whole(node) ? std::optional(node) : std::nullopt; },
      finish)(formula);
}

std::vector<Product> separate(const Expr& formula, const formula::LeafTest& is_normal) {
  return Separator(Dependences(is_normal))(formula);
}

// Shannon's expansion: the formula with a condition true, and with it false.
std::vector<Product> separate_laws(const Expr& formula, Arrays arrays) {
  constexpr int kMostCases = 128;
  Rewriter merge = formula::merger();
  Dependences dependence({}, arrays);
  std::vector<Product> laws;
  std::vector<std::pair<Expr, Expr>> pending{{1, merge(unguarded(formula))}};
  for (int cases = 0; !pending.empty(); ++cases) {
    if (cases > kMostCases) return {{.rest = formula}};
    const auto [support, value] = pending.back();
    pending.pop_back();
    Product law = as_one_law(value, arrays);
    if (const auto condition = outermost_condition(law.rest, dependence)) {
      for (const double truth : {0, 1}) {
        const Expr known = merge(*condition);
        Rewriter decide([&](const Expr& node) {
          return node.identity() == known.identity() ? std::optional<Expr>(truth) : std::nullopt;
        });
        pending.emplace_back(support * equal(known, truth), merge(decide(merge(value))));
      }
      continue;
    }
    law = {support, law.profile, 1, 1, merge(law.rest)};
    const auto same = std::ranges::find_if(
        laws, [&](const Product& other) { return other.rest.identity() == law.rest.identity(); });
    if (same == laws.end()) {
      laws.push_back(law);
    } else {
      same->profile = select(support, law.profile, same->profile);
      same->support = same->support + support;
    }
  }
  return laws;
}

}  // namespace quench

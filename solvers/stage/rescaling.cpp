#include "solvers/stage/rescaling.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "kernels/formula/piecewise_linear.hpp"
#include "solvers/stage/formula_range.hpp"
#include "solvers/stage/variants.hpp"

namespace quench {
namespace {

// A float reaches 2^126 either way. Mantissas are kept within 2^kWindow, and the rest is room for
// values that are not typical.
constexpr double kWindow = 40;
constexpr double kNoSize = -std::numeric_limits<double>::infinity();

bool is_in_window(double size) { return size == kNoSize || std::fabs(size) <= kWindow; }

int nearest_exponent(double size) {
  constexpr double kBeyondDouble = 2000;
  return static_cast<int>(std::lround(std::clamp(size, -kBeyondDouble, kBeyondDouble)));
}

double size_of_largest(std::span<const double> values) {
  double largest = 0;
  for (const double value : values) {
    if (std::isfinite(value)) largest = std::max(largest, std::fabs(value));
  }
  return std::log2(largest);
}

double size_of_number(const Expr& number) {
  return number.is_constant() ? size_of_largest(std::array{number.constant()})
                              : size_of_largest(number.member_values());
}

// formula 2^bits. A constant factor takes the shift if it can, which then costs nothing.
Expr times_power_of_two(const Expr& formula, int bits) {
  const auto in_halves = [bits](const Expr& value) {
    return value * std::ldexp(1.0, bits / 2) * std::ldexp(1.0, bits - bits / 2);
  };
  if (is_number(formula)) return in_halves(formula);
  for (std::size_t side = 0; side < 2 && formula.op() == Op::kMultiply; ++side) {
    const Expr& factor = formula.arguments()[side];
    if (is_number(factor) && std::fabs(size_of_number(factor) + bits) <= 2 * kWindow)
      return in_halves(factor) * formula.arguments()[1 - side];
  }
  return std::abs(bits) <= 3 * kWindow ? std::ldexp(1.0, bits) * formula : in_halves(formula);
}

// The exponent in which to add or compare two values. The smaller one keeps its digits too, since
// the larger may be 0 at some points.
int common_exponent(const Rescaled& a, const Rescaled& b) {
  if (a.size == kNoSize || b.size == kNoSize) return (a.size == kNoSize ? b : a).exponent;
  const auto [low, high] = std::minmax(a.size, b.size);
  const bool keeps_second = is_number(a.mantissa);
  for (const int exponent : {(keeps_second ? b : a).exponent, (keeps_second ? a : b).exponent}) {
    if (is_in_window(high - exponent) && low - exponent >= -2 * kWindow) return exponent;
  }
  return nearest_exponent(std::max((low + high) / 2, high - 1.5 * kWindow));
}

// The exponent to take out of a value whose size lies between these two. It is 0 if that range
// meets the window, and otherwise the range's end that is nearer to the window.
int exponent_of_range(double one, double other) {
  const auto [low, high] = std::minmax(one, other);
  if (low > kWindow) return nearest_exponent(low);
  return high < -kWindow ? nearest_exponent(high) : 0;
}

}  // namespace

double typical_length(const Grid& grid) {
  double product = 1;
  for (int axis = 0; axis < grid.dimensions; ++axis)
    product *= grid.length(axis) * grid.spacing(axis);
  return std::pow(product, 0.5 / grid.dimensions);
}

void Rescaler::move_to(const Stage& stage) {
  stage_ = &stage;
  done_.clear();
  shifted_.clear();
}

Rescaled Rescaler::operator()(const Expr& formula) {
  const std::vector<Expr> nodes = formula::post_order({&formula, 1});
  for (const Expr& node : nodes) {
    if (const auto call = formula::as_table_call(node)) add_table(call->leaf->table, true);
  }
  for (const Expr& node : nodes) {
    if (done_.contains(node.identity())) continue;
    Arguments of;
    std::ranges::transform(node.arguments(), of.begin(), [&](const Expr& argument) {
      return done_.at(argument.identity()).result;
    });
    Rescaled result = of_node(node, of);
    if (!std::isfinite(result.size)) result = {result.mantissa, 0, kNoSize};
    done_.emplace(node.identity(), Remembered<Rescaled>{node, std::move(result)});
  }
  return done_.at(formula.identity()).result;
}

// Equal shifts give one node, so that a square stays a square and a shared formula stays shared.
Expr Rescaler::mantissa_for(const Rescaled& value, int exponent) {
  const int bits = value.exponent - exponent;
  if (bits == 0 || value.size == kNoSize) return value.mantissa;
  const Remembered<Expr> shifted{value.mantissa, times_power_of_two(value.mantissa, bits)};
  return shifted_.try_emplace({value.mantissa.identity(), bits}, shifted).first->second.result;
}

Rescaled Rescaler::with_exponent(const Rescaled& value, int exponent) {
  return {mantissa_for(value, exponent), exponent, value.size};
}

Rescaled Rescaler::near_one(const Rescaled& value) {
  return value.size == kNoSize ? value : with_exponent(value, nearest_exponent(value.size));
}

void Rescaler::add_table(const std::shared_ptr<const formula::LookupTable>& table, bool has_rows) {
  if (tables_.contains(table.get())) return;
  Table entry{table, table, 0, has_rows, {}};
  if (has_rows) {
    std::ranges::transform(formula::largest_in_columns(*table), entry.sizes.begin(),
                           [](double largest) { return std::log2(largest); });
  } else {
    entry.sizes.fill(size_of_largest(table->values));
  }
  if (const double size = entry.sizes[formula::kValueColumn]; !is_in_window(size)) {
    entry.exponent = nearest_exponent(size);
    formula::LookupTable copy = *table;
    if (has_rows) {
      formula::scale_values(copy, -entry.exponent);
    } else {
      for (double& value : copy.values) value = std::ldexp(value, -entry.exponent);
    }
    entry.rescaled = std::make_shared<const formula::LookupTable>(std::move(copy));
  }
  tables_.emplace(table.get(), std::move(entry));
}

Rescaled Rescaler::of_node(const Expr& node, const Arguments& of) {
  const auto& [a, b, c] = of;
  const Op op = node.op();
  if (node.arguments().empty() || is_number(node)) return of_leaf(node);
  if (is_operator(op)) return of_operator(node, of);
  switch (op) {
    case Op::kNegate:
    case Op::kAbs: return {Expr::apply(op, a.mantissa), a.exponent, a.size};
    case Op::kSign:
    case Op::kNonFinite: return {Expr::apply(op, a.mantissa)};
    case Op::kMultiply:
    case Op::kDivide: return of_product(op, a, b);
    case Op::kAdd:
    case Op::kSubtract:
    case Op::kMin:
    case Op::kMax:
    case Op::kMod:
    case Op::kHypot: return of_like_terms(op, a, b);
    case Op::kLess:
    case Op::kLessEqual:
    case Op::kEqual:
    case Op::kAtan2: return {of_like_terms(op, a, b).mantissa};
    case Op::kSelect:
    case Op::kWhere: {
      const int exponent = common_exponent(b, c);
      return {Expr::apply(op, a.mantissa, mantissa_for(b, exponent), mantissa_for(c, exponent)),
              exponent, std::max(b.size, c.size)};
    }
    case Op::kFma: return of_fma(of);
    case Op::kSqrt: return of_fixed_power(a, 0.5);
    case Op::kPower:
    case Op::kExp: return of_power(node, of);
    case Op::kLog:
    case Op::kLog10: return {logarithm(op, a)};
    case Op::kLookup: return of_lookup(node, of);
    case Op::kDraw:
    case Op::kDecode: return {node};  // their arguments are indices
    default: return {Expr::apply(op, mantissa_for(a, 0), mantissa_for(b, 0), mantissa_for(c, 0))};
  }
}

Rescaled Rescaler::of_leaf(const Expr& leaf) {
  const Grid& grid = stage_->grid;
  Rescaled value{leaf};
  if (is_number(leaf)) {
    value.size = size_of_number(leaf);
    return is_in_window(value.size) ? value : near_one(value);
  }
  if (leaf.op() == Op::kCoordinate) {
    const auto axis = static_cast<int>(leaf.leaf().id);
    value.size = (size_of_largest(std::array{grid.lower[axis], grid.upper[axis]}) +
                  std::log2(grid.spacing(axis))) /
                 2;
  } else if (leaf.op() == Op::kWavenumber) {
    value.size = -std::log2(typical_length(grid));
  } else if (kTime.is(leaf)) {
    value.size = std::log2(std::fabs(stage_->start) + stage_->duration);
  } else if (kStageTime.is(leaf)) {
    value.size = std::log2(stage_->duration);
  }
  return value;
}

Rescaled Rescaler::of_lookup(const Expr& node, const Arguments& of) {
  add_table(node.leaf().table, false);
  const Table& table = tables_.at(node.leaf().table.get());
  const auto column = table.has_rows ? static_cast<std::size_t>(node.arguments()[0].constant())
                                     : std::size_t{formula::kValueColumn};
  return {Expr::lookup(table.rescaled, mantissa_for(of[0], 0), mantissa_for(of[1], 0),
                       mantissa_for(of[2], 0)),
          column == formula::kStartColumn ? 0 : table.exponent, table.sizes.at(column)};
}

// Every operator is linear in its first argument, and in its coefficient or its symbol.
Rescaled Rescaler::of_operator(const Expr& node, const Arguments& of) {
  const Op op = node.op();
  const Grid& grid = stage_->grid;
  const Rescaled operand = near_one(of[0]);
  const double size_of_factor = op == Op::kFourier ? std::max(of[1].size, of[2].size) : of[1].size;
  const int exponent = size_of_factor == kNoSize ? 0 : nearest_exponent(size_of_factor);
  double size = operand.size + size_of_factor;
  if (is_derivative(op))
    size -= (op == Op::kFirstDerivative ? 1 : 2) * std::log2(typical_length(grid));
  if (op == Op::kIntegral)
    size += std::log2(grid.cell_volume() * static_cast<double>(grid.whole().points()));
  return {Expr::apply_operator(op, static_cast<AxisSet>(node.leaf().id), operand.mantissa,
                               mantissa_for(of[1], exponent), mantissa_for(of[2], exponent)),
          operand.exponent + exponent, size};
}

// A result near 1 is taken for a pure number, such as x / width. Its powers then stay as they are,
// with the whole range of a float on either side of 1.
Rescaled Rescaler::of_product(Op op, Rescaled a, Rescaled b) {
  constexpr double kPureNumber = 8;
  const int sign = op == Op::kMultiply ? 1 : -1;
  if (!is_in_window(a.size_of_mantissa() + sign * b.size_of_mantissa())) {
    for (Rescaled* factor : {&a, &b}) {
      if (!is_in_window(2 * factor->size_of_mantissa())) *factor = near_one(*factor);
    }
  }
  const double size = a.size + sign * b.size;
  return {Expr::apply(op, a.mantissa, b.mantissa), a.exponent + sign * b.exponent,
          std::fabs(size) <= kPureNumber ? 0 : size};
}

Rescaled Rescaler::of_like_terms(Op op, const Rescaled& a, const Rescaled& b) {
  const int exponent = common_exponent(a, b);
  return {Expr::apply(op, mantissa_for(a, exponent), mantissa_for(b, exponent)), exponent,
          std::max(a.size, b.size)};
}

Rescaled Rescaler::of_fma(const Arguments& of) {
  const auto& [a, b, c] = of;
  const Rescaled product = of_product(Op::kMultiply, a, b);
  Rescaled sum = of_like_terms(Op::kAdd, product, c);
  if (sum.exponent == c.exponent &&
      (product.size == kNoSize || sum.exponent == a.exponent + b.exponent))
    sum.mantissa = fma(a.mantissa, b.mantissa, c.mantissa);
  return sum;
}

Rescaled Rescaler::of_fixed_power(Rescaled base, double power) {
  if (base.size == kNoSize) return {Expr::apply(Op::kPower, base.mantissa, power), 0, kNoSize};
  if (is_in_window(base.size) && is_in_window(power * base.size)) {
    base = with_exponent(base, 0);
  } else {
    base = with_exponent(base, 2 * nearest_exponent(base.size / 2));  // so that a root is exact
  }
  const double bits = power * base.exponent;
  const int exponent = nearest_exponent(bits);
  return {std::exp2(bits - exponent) * Expr::apply(Op::kPower, base.mantissa, power), exponent,
          power * base.size};
}

// exp(a) and a^b count as 1, unless the bounds of the power show that they never come near it.
Rescaled Rescaler::of_power(const Expr& node, const Arguments& of) {
  const bool is_natural = node.op() == Op::kExp;
  const Rescaled& base = of[0];
  const Expr& given = node.arguments().back();
  if (!is_natural && given.is_constant()) return of_fixed_power(base, given.constant());
  const Expr power = mantissa_for(of[is_natural ? 0 : 1], 0);
  const double size_of_base = is_natural ? std::numbers::log2e : base.size;
  const Interval range = range_in_box(given, *stage_, 0, stage_->duration);
  const int exponent =
      range.is_empty() || size_of_base == kNoSize
          ? 0
          : exponent_of_range(size_of_base * range.lower, size_of_base * range.upper);
  if (!is_natural && exponent == 0 && is_in_window(base.size))
    return {Expr::apply(Op::kPower, mantissa_for(base, 0), power)};
  const Expr natural = is_natural ? power : power * logarithm(Op::kLog, base);
  return {Expr::apply(Op::kExp, natural - exponent * std::numbers::ln2), exponent,
          static_cast<double>(exponent)};
}

Expr Rescaler::logarithm(Op op, const Rescaled& value) {
  if (is_in_window(value.size)) return Expr::apply(op, mantissa_for(value, 0));
  return Expr::apply(op, value.mantissa) + value.exponent * Expr::apply(op, 2);
}

}  // namespace quench

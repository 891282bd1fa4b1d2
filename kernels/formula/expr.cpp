#include "kernels/formula/expr.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>
#include <unordered_set>
#include <utility>

namespace quench::formula {

struct Expr::Node {
  Op op;
  Leaf leaf;
  Uses uses;
  std::vector<Expr> arguments;

  Node(Op op, Leaf leaf, Uses uses, std::vector<Expr> arguments)
      : op(op), leaf(std::move(leaf)), uses(uses), arguments(std::move(arguments)) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  // Unlinks in a loop: the default would recurse once per node of a long chain.
  ~Node() {
    while (!arguments.empty()) {
      const std::shared_ptr<Node> last = std::move(arguments.back().node_);
      arguments.pop_back();
      if (last.use_count() == 1) {
        std::ranges::move(last->arguments, std::back_inserter(arguments));
        last->arguments.clear();
      }
    }
  }
};

namespace {

bool has_exact_reciprocal(const Expr& divisor) {
  int exponent = 0;
  return divisor.is_constant() && std::fabs(std::frexp(divisor.constant(), &exponent)) == 0.5 &&
         std::isfinite(1 / divisor.constant());
}

Expr whole_power(Expr base, int exponent) {
  Expr product = 1;
  for (; exponent > 0; exponent /= 2, base = square(base)) {
    if (exponent % 2 == 1) product = product * base;
  }
  return product;
}

// Small whole and half powers become products, which cost a tenth of pow.
std::optional<Expr> simplify_power(const Expr& base, const Expr& exponent) {
  constexpr double kLargest = 16;
  if (!exponent.is_constant()) return std::nullopt;
  const double halves = 2 * exponent.constant();
  if (halves != std::round(halves) || std::fabs(halves) > 2 * kLargest) return std::nullopt;
  if (halves < 0) return 1 / Expr::apply(Op::kPower, base, -exponent);
  const int whole = static_cast<int>(halves) / 2;
  const Expr product = whole_power(base, whole);
  return halves == 2 * whole ? product : product * Expr::apply(Op::kSqrt, base);
}

std::optional<Expr> simplify_product(const Expr& a, const Expr& b) {
  if (a.is(0) || b.is(0)) return 0;
  if (a.is(1)) return b;
  if (b.is(1)) return a;
  if (a.is(-1)) return -b;
  if (b.is(-1)) return -a;
  if (a.op() == Op::kHypot && a.identity() == b.identity()) {
    return square(a.arguments()[0]) + square(a.arguments()[1]);
  }
  return std::nullopt;
}

std::optional<Expr> simplify_selection(const Expr& condition, const Expr& yes, const Expr& no) {
  if (condition.is_constant()) return condition.is(0) ? no : yes;
  if (yes.is_constant() && no.is(yes.constant())) return yes;
  return std::nullopt;
}

std::optional<Expr> simplify(Op op, const Expr& a, const Expr& b, const Expr& c) {
  switch (op) {
    case Op::kNegate:
      if (a.op() == Op::kNegate) return a.arguments()[0];
      break;
    case Op::kAdd:
      if (a.is(0)) return b;
      if (b.is(0)) return a;
      break;
    case Op::kSubtract:
      if (b.is(0)) return a;
      if (a.is(0)) return -b;
      break;
    case Op::kMultiply: return simplify_product(a, b);
    case Op::kDivide:
      if (has_exact_reciprocal(b)) return a * (1 / b.constant());
      break;
    case Op::kPower: return simplify_power(a, b);
    case Op::kMean:
    case Op::kIntegral:
      if (a.is(0) || (op == Op::kMean && a.uses().axes == 0)) return a;
      break;
    case Op::kFma:
      if (c.is(0) || a.is(0) || b.is(0) || a.is(1) || b.is(1)) return a * b + c;
      break;
    case Op::kSelect:
    case Op::kWhere: return simplify_selection(a, b, c);
    default: break;
  }
  return std::nullopt;
}

// Whether an operation can turn finite arguments into NaN, or into an infinity that a later one may
// turn into NaN.
bool can_fail(Op op, const Expr& b) {
  constexpr std::array kPartial{Op::kSqrt, Op::kLog,    Op::kLog10,   Op::kPower,
                                Op::kAsin, Op::kAcos,   Op::kExp,     Op::kSinh,
                                Op::kCosh, Op::kLookup, Op::kBesselY, Op::kBesselI};
  if (op == Op::kDivide || op == Op::kMod) return !b.is_constant() || b.is(0);
  return std::ranges::count(kPartial, op) > 0;
}

// An operation on constants and members' values, worked out for each member.
std::optional<Expr> fold_members(Op op, const Leaf& leaf, std::span<const Expr> arguments) {
  std::size_t members = 0;
  for (const Expr& argument : arguments) {
    if (argument.is_constant()) continue;
    const std::size_t own = argument.member_values().size();
    if (own == 0) return std::nullopt;
    if (members != 0 && members != own)
      throw std::logic_error("a formula mixes ensembles of different sizes");
    members = own;
  }
  std::vector<double> values(members);
  for (std::size_t member = 0; member < members; ++member) {
    std::array<double, 3> own{};
    std::ranges::transform(arguments, own.begin(), [member](const Expr& argument) {
      return argument.is_constant() ? argument.constant() : argument.member_values()[member];
    });
    values[member] = evaluate(op, leaf, own[0], own[1], own[2]);
  }
  return Expr::of_members(std::move(values));
}

Leaf leaf_with(int id, int part = 0, const Offset& offset = {}) {
  return {0, static_cast<std::uint64_t>(id), part, offset};
}

}  // namespace

Expr::Expr(Op op, Leaf leaf, Uses uses, std::vector<Expr> arguments)
    : node_(std::make_shared<Node>(op, std::move(leaf), uses, std::move(arguments))) {}

// Adding 0 turns -0 into 0, which would otherwise pick the other side of atan2's branch cut.
Expr::Expr(double constant)
    : Expr(Op::kConstant, {constant + 0.0}, {.may_be_nan = !std::isfinite(constant)}) {}

Expr Expr::scalar(int slot) { return argument(Op::kScalar, leaf_with(slot)); }
Expr Expr::index(int axis) { return {Op::kIndex, leaf_with(axis), {axis_bit(axis)}}; }
Expr Expr::edge(int axis, Index index) {
  return {Op::kEdge, {static_cast<double>(index), leaf_with(axis).id}, {axis_bit(axis)}};
}
Expr Expr::member() { return {Op::kMember, {}, {.members = true}}; }
Expr Expr::of_members(std::vector<double> values) {
  for (double& value : values) value += 0.0;  // as for a constant
  const double first = values.at(0);
  const auto is_first = [&](double v) {
    return v == first || (std::isnan(v) && std::isnan(first));
  };
  if (std::ranges::all_of(values, is_first)) return first;
  const bool is_finite = std::ranges::all_of(values, [](double v) { return std::isfinite(v); });
  return {Op::kLookup,
          {.table = member_table(std::move(values))},
          {.may_be_nan = !is_finite, .members = true},
          {member(), 0, 0}};
}
Expr Expr::draw(const Key& key) { return draw(key, {index(0), index(1), index(2)}); }
Expr Expr::draw(const Key& key, const std::array<Expr, kAxes>& counters) {
  return apply(Op::kDraw, key.leaf(), counters[0], counters[1], counters[2]);
}
Expr Expr::lookup(std::shared_ptr<const LookupTable> table, const Expr& i, const Expr& j,
                  const Expr& k) {
  return apply(Op::kLookup, {.table = std::move(table)}, i, j, k);
}
Expr Expr::decode(std::shared_ptr<const LookupTable> table, const Expr& code, int first_bit) {
  return apply(Op::kDecode, {.id = leaf_with(first_bit).id, .table = std::move(table)}, code, {},
               {});
}
Expr Expr::load(int slot, int part, AxisSet axes, const Offset& offset) {
  Leaf leaf = leaf_with(slot, part, offset);
  leaf.type.axes = axes;
  return argument(Op::kLoad, leaf);
}
Expr Expr::argument(Op op, const Leaf& leaf) {
  if (op == Op::kLoad) return {op, leaf, {.axes = leaf.type.axes, .data = true}};
  return {op, leaf, {.scalars = op == Op::kScalar}};
}
Expr Expr::temporary(int number, const Offset& offset) {
  return {Op::kTemporary, leaf_with(number, 0, offset), {.axes = kAllAxes, .data = true}};
}
Expr Expr::carried(int which, int part) {
  return {Op::kCarried, leaf_with(which, part), {.axes = kAllAxes, .data = true}};
}
Expr Expr::coordinate(int axis) { return {Op::kCoordinate, leaf_with(axis), {axis_bit(axis)}}; }
Expr Expr::variable(int id) {
  return {Op::kVariable, leaf_with(id), {.axes = kAllAxes, .data = true}};
}
Expr Expr::wavenumber(int axis) {
  return {Op::kWavenumber, leaf_with(axis), {.wavenumbers = true}};
}
Expr Expr::white_noise(const Key& key) {
  return {Op::kWhiteNoise,
          key.leaf(),
          {.axes = kAllAxes, .data = true, .white_noise = true, .members = key.is_per_member()}};
}

Expr Expr::apply(Op op, const Expr& a, const Expr& b, const Expr& c) {
  return apply(op, Leaf{}, a, b, c);
}

Expr Expr::apply_operator(Op op, AxisSet axes, const Expr& a, const Expr& b, const Expr& c) {
  return apply(op, Leaf{.id = axes}, a, b, c);
}

Expr Expr::apply(Op op, const Leaf& leaf, const Expr& a, const Expr& b, const Expr& c) {
  if (is_derivative(op) && (a.uses().axes & leaf.id) == 0) return 0;
  if (op == Op::kFourier && a.is(0)) return 0;
  std::vector<Expr> arguments{a, b, c};
  arguments.resize(info(op).arguments);
  const bool has_member_keys = op == Op::kDraw && leaf.table != nullptr;
  const bool folds = !is_operator(op) && !has_member_keys;
  if (folds && std::ranges::all_of(arguments, &Expr::is_constant)) {
    return evaluate(op, leaf, a.constant(), b.constant(), c.constant());
  }
  if (std::optional<Expr> simpler = simplify(op, a, b, c)) return *std::move(simpler);
  if (std::optional<Expr> folded = folds ? fold_members(op, leaf, arguments) : std::nullopt)
    return *std::move(folded);
  Uses uses{.may_be_nan = can_fail(op, b), .members = has_member_keys};
  for (const Expr& argument : arguments) {
    uses.axes |= argument.uses().axes;
    uses.scalars |= argument.uses().scalars;
    uses.data |= argument.uses().data;
    uses.wavenumbers |= argument.uses().wavenumbers;
    uses.white_noise |= argument.uses().white_noise;
    uses.integrals |= argument.uses().integrals;
    uses.members |= argument.uses().members;
    uses.may_be_nan |= argument.uses().may_be_nan;
    uses.operators = std::max(uses.operators, argument.uses().operators);
  }
  if (op == Op::kFourier) uses.wavenumbers = false;
  if (is_operator(op)) {
    uses.axes = is_integral(op) ? 0 : kAllAxes;
    uses.integrals |= is_integral(op);
    uses.data = true;
    ++uses.operators;
  }
  return {op, leaf, uses, std::move(arguments)};
}

Op Expr::op() const { return node_->op; }
const Leaf& Expr::leaf() const { return node_->leaf; }
Uses Expr::uses() const { return node_->uses; }
std::span<const Expr> Expr::arguments() const { return node_->arguments; }

std::span<const double> Expr::member_values() const {
  if (op() != Op::kLookup || !leaf().table->is_of_members) return {};
  return leaf().table->values;
}

Expr operator-(const Expr& a) { return Expr::apply(Op::kNegate, a); }
Expr operator+(const Expr& a, const Expr& b) { return Expr::apply(Op::kAdd, a, b); }
Expr operator-(const Expr& a, const Expr& b) { return Expr::apply(Op::kSubtract, a, b); }
Expr operator*(const Expr& a, const Expr& b) { return Expr::apply(Op::kMultiply, a, b); }
Expr operator/(const Expr& a, const Expr& b) { return Expr::apply(Op::kDivide, a, b); }
Expr square(const Expr& a) { return a * a; }
Expr less(const Expr& a, const Expr& b) { return Expr::apply(Op::kLess, a, b); }
Expr equal(const Expr& a, const Expr& b) { return Expr::apply(Op::kEqual, a, b); }
Expr select(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  return Expr::apply(Op::kSelect, condition, if_true, if_false);
}
Expr where(const Expr& condition, const Expr& rare, const Expr& usual) {
  return Expr::apply(Op::kWhere, condition, rare, usual);
}
Expr fma(const Expr& a, const Expr& b, const Expr& c) { return Expr::apply(Op::kFma, a, b, c); }
Expr min(const Expr& a, const Expr& b) { return Expr::apply(Op::kMin, a, b); }
Expr max(const Expr& a, const Expr& b) { return Expr::apply(Op::kMax, a, b); }
Expr non_finite(const Expr& a) { return Expr::apply(Op::kNonFinite, a); }
Expr clamp(const Expr& a, const Expr& least, const Expr& most) { return min(max(a, least), most); }

std::vector<Expr> post_order(std::span<const Expr> roots) {
  std::vector<Expr> order;
  std::unordered_set<const void*> seen;
  std::vector<std::pair<Expr, std::size_t>> path;  // a node, and its next argument
  for (const Expr& root : roots) {
    if (seen.insert(root.identity()).second) path.emplace_back(root, 0);
    while (!path.empty()) {
      auto& [node, next] = path.back();
      if (next == node.arguments().size()) {
        order.push_back(std::move(node));
        path.pop_back();
      } else if (Expr argument = node.arguments()[next++];
                 seen.insert(argument.identity()).second) {
        path.emplace_back(std::move(argument), 0);
      }
    }
  }
  return order;
}

Expr Rewriter::rebuilt(const Expr& node) const {
  static const Expr unused;  // shared, because making a node for each call is slow
  std::array arguments{unused, unused, unused};
  bool changed = false;
  for (std::size_t i = 0; i < node.arguments().size(); ++i) {
    arguments[i] = done_.at(node.arguments()[i].identity()).result;
    changed |= arguments[i].identity() != node.arguments()[i].identity();
  }
  const Expr result =
      changed ? Expr::apply(node.op(), node.leaf(), arguments[0], arguments[1], arguments[2])
              : node;
  return finish_ ? finish_(result) : result;
}

Expr Rewriter::operator()(const Expr& root) {
  std::vector<std::pair<Expr, bool>> pending{{root, false}};  // true once its arguments are done
  while (!pending.empty()) {
    const auto [node, arguments_done] = pending.back();
    pending.pop_back();
    if (done_.contains(node.identity())) continue;
    if (std::optional<Expr> result = arguments_done ? rebuilt(node) : rule_(node)) {
      done_.emplace(node.identity(), Rewritten{node, *std::move(result)});
    } else {
      pending.emplace_back(node, true);
      for (const Expr& argument : node.arguments()) pending.emplace_back(argument, false);
    }
  }
  return done_.at(root.identity()).result;
}

Rewriter merger() {
  using Spelling = std::pair<decltype(Leaf{}.key()), std::pair<Op, std::array<const void*, 3>>>;
  return Rewriter([](const Expr& /*node*/) { return std::nullopt; },
                  [known = std::map<Spelling, Expr>()](const Expr& node) mutable {
                    std::array<const void*, 3> arguments{};
                    std::ranges::transform(node.arguments(), arguments.begin(), &Expr::identity);
                    const Spelling key{node.leaf().key(), {node.op(), arguments}};
                    return known.try_emplace(key, node).first->second;
                  });
}

Rewriter of_member(Index member) {
  return Rewriter(
      [member](const Expr& node) -> std::optional<Expr> {
        if (!node.uses().members) return node;
        if (node.op() == Op::kMember) return static_cast<double>(member);
        if (node.member_values().empty()) return std::nullopt;
        return node.leaf().table->values.at(member);
      },
      [member](const Expr& node) {
        if (node.op() != Op::kDraw && node.op() != Op::kWhiteNoise) return node;
        const Key key = Key::of(node.leaf()).of_member(member);
        const std::span<const Expr> of = node.arguments();
        return of.empty() ? Expr::white_noise(key) : Expr::draw(key, {of[0], of[1], of[2]});
      });
}

}  // namespace quench::formula

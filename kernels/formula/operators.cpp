#include "kernels/formula/operators.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "kernels/formula/calculus.hpp"
#include "kernels/formula/parser.hpp"

namespace quench::formula {
namespace {

// Whether a node is a jump, a kink or a random draw, whose derivative the chain rule would miss.
bool is_nonsmooth(const Expr& node) {
  constexpr std::array kNonsmooth{Op::kLess, Op::kLessEqual, Op::kEqual, Op::kMin,   Op::kMax,
                                  Op::kMod,  Op::kAbs,       Op::kSign,  Op::kFloor, Op::kCeil,
                                  Op::kDraw, Op::kLookup,    Op::kDecode};
  return !node.uses().uniform_in_space() && std::ranges::count(kNonsmooth, node.op()) > 0;
}

struct Calculus {
  SpellOut spell_out;
  int radial_power;
  bool is_literal = false;

  [[nodiscard]] Expr first_derivative(const Expr& given, AxisSet axis) const {
    const std::optional<Expr> f = differentiable(given);
    return f ? guarded(chain(*f, axis), *f)
             : Expr::apply_operator(Op::kFirstDerivative, axis, given);
  }

  // Along a radius, the operator of the Laplacian would add the curvature's term.
  [[nodiscard]] Expr second_derivative(const Expr& given, int axis) const {
    const AxisSet along = axis_bit(axis);
    Expr compact = Calculus{spell_out, 0, is_literal}.diffusion(1, given, along);
    if (axis > 0 || radial_power == 0 || compact.uses().operators == 0) return compact;
    return diffusion(1, given, along) -
           radial_power * first_derivative(given, along) / Expr::coordinate(0);
  }

  // The divergence of `coefficient` times the gradient.
  [[nodiscard]] Expr diffusion(const Expr& coefficient, const Expr& given, AxisSet axes) const {
    const std::optional<Expr> f = differentiable(given);
    if (coefficient.uses().uniform_in_space() && !f)
      return coefficient * Expr::apply_operator(Op::kSecondDerivative, axes, given);
    if (!f || !differentiable(coefficient * *f))
      return Expr::apply_operator(Op::kDiffusion, axes, given, coefficient);
    const Expr factor = spell_out ? spell_out(coefficient) : coefficient;
    // A field's second derivatives all have one factor, so together they are its Laplacian.
    const AxisSet joined = (factor * *f).uses().operators == 0 ? axes : 0;
    Expr sum = 0;
    for (int axis = 0; axis < kAxes; ++axis) {
      if (axes & axis_bit(axis))
        sum = sum + chain(factor * chain(*f, axis_bit(axis)), axis_bit(axis), joined);
    }
    if (radial_power > 0)
      sum = sum + radial_power * factor * chain(*f, axis_bit(0)) / Expr::coordinate(0);
    return guarded(sum, *f);
  }

  // The formula for the chain rule to work on, or nothing if the derivative should stay an
  // operator.
  [[nodiscard]] std::optional<Expr> differentiable(const Expr& given) const {
    constexpr std::size_t kMostNodes = 5000;  // each derivative multiplies the nodes
    if (is_literal || (given.uses().data && !spell_out)) return std::nullopt;
    Expr f = unguarded(spell_out ? spell_out(given) : given);
    if (f.op() == Op::kVariable || is_operator(f.op())) return std::nullopt;
    const std::vector<Expr> nodes = post_order({&f, 1});
    if (nodes.size() > kMostNodes || std::ranges::any_of(nodes, is_nonsmooth)) return std::nullopt;
    return f;
  }

  static Expr chain(const Expr& f, AxisSet axis, AxisSet joined = 0) {
    return differential(f, [=](const Expr& leaf) -> Expr {
      if (joined != 0 && leaf.op() == Op::kFirstDerivative) {
        return Expr::apply_operator(Op::kSecondDerivative, joined, leaf.arguments().front()) /
               std::popcount(joined);
      }
      if (leaf.uses().data) return Expr::apply_operator(Op::kFirstDerivative, axis, leaf);
      return leaf.op() == Op::kCoordinate && leaf.uses().axes == axis ? 1 : 0;
    });
  }

  // The chain rule may divide 0 by 0, as for a radius at the origin or a phase where the field is
  // 0, or divide one overflow by another. The derivative is then taken at slightly shifted
  // coordinates, and is 0 if that fails too.
  static Expr guarded(const Expr& derivative, const Expr& f) {
    constexpr double kShift = 1e-14;
    if (!may_be_undefined(derivative)) return merger()(derivative);
    Expr nearby = select(non_finite(f), f, 0);
    if (!derivative.uses().data) {
      const Expr further = Rewriter([](const Expr& node) {
        return node.op() == Op::kCoordinate ? std::optional(node + kShift) : std::nullopt;
      })(derivative);
      nearby = select(non_finite(further), nearby, further);
    }
    return merger()(where(non_finite(derivative), nearby, derivative));
  }

  // Removes what guarded() has added. A deck's formulas have no where() of their own.
  static Expr unguarded(const Expr& f) {
    return Rewriter(
        [](const Expr& /*node*/) { return std::nullopt; },
        [](const Expr& node) { return node.op() == Op::kWhere ? node.arguments()[2] : node; })(f);
  }
};

[[noreturn]] void refuse_missing_axis(const std::string& name, int dimensions, const Call& call) {
  throw FormulaError(
      fmt::format("a {}D grid has no axis {}, so there is no '{}'", dimensions, name[1], name),
      call.position);
}

std::map<std::string, Function> functions_of(const Calculus& calculus, int dimensions) {
  const auto diffuse = [=](const Value& coefficient, const Value& f, const Call& call) {
    const auto with = [&](const Expr& real) {
      return f.each_part(
          [&](const Expr& part) { return calculus.diffusion(real, part, first_axes(dimensions)); });
    };
    const Value result = with(coefficient.re);
    return within_depth(coefficient.complex ? result + Value(0, 1) * with(coefficient.im) : result,
                        call);
  };
  std::map<std::string, Function> all{
      {"laplacian", {1, 1, 0, [=](const Call& a) { return diffuse(1.0, a[0], a); }}},
      {"diffuse", {2, 2, 0, [=](const Call& a) { return diffuse(a[0], a[1], a); }}}};
  for (int axis = 0; axis < kAxes; ++axis) {
    const std::string name{'d', static_cast<char>('x' + axis)};
    const auto along_axis = [=](const std::string& called, const auto& derivative) {
      return Function{1, 1, 0, [=](const Call& a) {
                        if (axis >= dimensions) refuse_missing_axis(called, dimensions, a);
                        return within_depth(a[0].each_part(derivative), a);
                      }};
    };
    const auto first = [=](const Expr& f) { return calculus.first_derivative(f, axis_bit(axis)); };
    const auto second = [=](const Expr& f) { return calculus.second_derivative(f, axis); };
    all.emplace(name, along_axis(name, first));
    all.emplace(name + name[1], along_axis(name + name[1], second));
  }
  return all;
}

}  // namespace

Value within_depth(const Value& result, const Call& call) {
  if (result.uses().operators <= kMaxOperatorDepth) return result;
  throw FormulaError(fmt::format("derivatives nest more than {} deep", kMaxOperatorDepth),
                     call.position);
}

std::map<std::string, Function> operator_functions(int dimensions, const SpellOut& spell_out,
                                                   int radial_power) {
  return functions_of({spell_out, radial_power}, dimensions);
}

std::map<std::string, Function> literal_operator_functions(int dimensions) {
  return functions_of({{}, 0, true}, dimensions);
}

Expr with_chain_rule(const Expr& formula) {
  const auto differentiate = [calculus = Calculus{{}, 0}](const Expr& node) {
    if (!is_derivative(node.op())) return node;
    const std::span<const Expr> of = node.arguments();
    if (node.op() == Op::kFirstDerivative) return calculus.first_derivative(of[0], axes_of(node));
    return calculus.diffusion(node.op() == Op::kDiffusion ? of[1] : 1, of[0], axes_of(node));
  };
  return Rewriter([](const Expr& /*node*/) { return std::nullopt; }, differentiate)(formula);
}

}  // namespace quench::formula

#include "kernels/formula/operators.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "kernels/formula/calculus.hpp"
#include "kernels/formula/parser.hpp"

namespace quench::formula {
namespace {

// Calculus would miss what a jump, a kink or a draw adds.
bool is_rough(const Expr& node) {
  constexpr std::array kRough{Op::kLess,  Op::kLessEqual, Op::kEqual, Op::kMin,
                              Op::kMax,   Op::kMod,       Op::kAbs,   Op::kSign,
                              Op::kFloor, Op::kCeil,      Op::kDraw,  Op::kLookup};
  return !node.uses().uniform() && std::ranges::count(kRough, node.op()) > 0;
}

class Calculus {
 public:
  explicit Calculus(ChainRule rule) : rule_(rule) {}

  [[nodiscard]] Expr slope(const Expr& f, AxisSet axis) const {
    return enters(f) ? guarded(chain(f, axis)) : Expr::apply_operator(Op::kSlope, axis, f);
  }

  // The divergence of `coefficient` times the gradient.
  [[nodiscard]] Expr diffusion(const Expr& coefficient, const Expr& f, AxisSet axes) const {
    if (coefficient.uses().uniform() && !enters(f))
      return coefficient * Expr::apply_operator(Op::kCurvature, axes, f);
    if (!enters(f) || !enters(coefficient * f))
      return Expr::apply_operator(Op::kDiffusion, axes, f, coefficient);
    Expr sum = 0;
    for (int axis = 0; axis < kAxes; ++axis) {
      if (axes & axis_bit(axis))
        sum = sum + chain(coefficient * chain(f, axis_bit(axis)), axis_bit(axis));
    }
    return guarded(sum);
  }

 private:
  [[nodiscard]] bool enters(const Expr& f) const {
    constexpr std::size_t kMostNodes = 1000;  // each derivative multiplies them
    if (f.op() == Op::kVariable || is_operator(f.op())) return false;
    if (f.uses().data && rule_ == ChainRule::kWithoutFields) return false;
    const std::vector<Expr> nodes = post_order({&f, 1});
    return nodes.size() <= kMostNodes && std::ranges::none_of(nodes, is_rough);
  }

  static Expr chain(const Expr& f, AxisSet axis) {
    return differential(f, [axis](const Expr& leaf) -> Expr {
      if (leaf.uses().data) return Expr::apply_operator(Op::kSlope, axis, leaf);
      return leaf.op() == Op::kCoordinate && leaf.uses().axes == axis ? 1 : 0;
    });
  }

  // A field's phase and modulus have no slope where it is exactly 0.
  static Expr guarded(const Expr& derivative) {
    return derivative.uses().data ? select(non_finite(derivative), 0, derivative) : derivative;
  }

  ChainRule rule_;
};

Value within_depth(const Value& result, const Call& call) {
  if (result.uses().operators <= kMaxOperatorDepth) return result;
  throw FormulaError(fmt::format("derivatives nest more than {} deep", kMaxOperatorDepth),
                     call.position);
}

}  // namespace

std::map<std::string, Function> operator_functions(int dimensions, ChainRule rule) {
  const Calculus calculus(rule);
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
    const auto slope = [=](const Call& a) {
      if (axis >= dimensions) {
        throw FormulaError(fmt::format("a {}D grid has no axis {}, so there is no '{}'", dimensions,
                                       name[1], name),
                           a.position);
      }
      return within_depth(
          a[0].each_part([&](const Expr& part) { return calculus.slope(part, axis_bit(axis)); }),
          a);
    };
    all.emplace(name, Function{1, 1, 0, slope});
  }
  return all;
}

}  // namespace quench::formula

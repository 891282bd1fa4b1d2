#include "solvers/operators/spectral_derivatives.hpp"

#include <numbers>

#include "kernels/formula/operators.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench {

Rewriter without_diffusion() {
  const auto spell_out = [](const Expr& node) {
    if (node.op() != Op::kDiffusion) return node;
    Expr sum = 0;
    for (int axis = 0; axis < kAxes; ++axis) {
      const auto slope = [&](const Expr& f) {
        return Expr::apply_operator(Op::kFirstDerivative, axes_of(node) & axis_bit(axis), f);
      };
      sum = sum + slope(node.arguments()[1] * slope(node.arguments()[0]));
    }
    return sum;
  };
  return Rewriter([](const Expr& /*node*/) { return std::nullopt; }, spell_out);
}

Expr derived_value(int number, bool complex) {
  const int parts = complex ? 2 : 1;
  return kDerived.as(complex)[number / parts].load(number % parts);
}

FieldCount derived_fields(std::size_t derivatives, bool complex) {
  return FieldCount::of(
      complex, static_cast<int>(ceil_div(static_cast<Index>(derivatives), complex ? 2 : 1)));
}

Expr SpectralDerivatives::note(const Expr& node) {
  if (!is_operator(node.op())) return node;
  AxisSet axes = axes_of(node);
  for (int axis = 0; axis < kAxes; ++axis) {
    if (grid_.points[axis] == 1 && boundaries_[axis] == Boundary::kPeriodic)
      axes &= ~axis_bit(axis);
  }
  Expr live = Expr::apply_operator(node.op(), axes, node.arguments().front());
  if (live.is_constant()) return live;
  odd_.push_back(odd_axes(live.arguments().front()) ^
                 (node.op() == Op::kFirstDerivative ? axes : 0));
  operators_.push_back(live);
  return derived_value(static_cast<int>(operators_.size()) - 1, kComplex);
}

// A formula that is neither odd nor even counts as even, since its mirror image at least has no
// jump.
AxisSet SpectralDerivatives::odd_axes(const Expr& expr) const {
  std::unordered_map<const void*, AxisSet> odd;
  for (const Expr& node : formula::post_order({&expr, 1})) {
    const auto of = [&](std::size_t i) { return odd.at(node.arguments()[i].identity()); };
    AxisSet axes = 0;
    if (kState.is_loaded_by(node)) axes = kAllAxes;
    if (kDerived.is_loaded_by(node)) axes = odd_.at(2 * node.leaf().id + node.leaf().re_or_im);
    if (node.op() == Op::kNegate) axes = of(0);
    if (node.op() == Op::kAdd || node.op() == Op::kSubtract) axes = of(0) & of(1);
    if (node.op() == Op::kMultiply || node.op() == Op::kDivide) axes = of(0) ^ of(1);
    odd[node.identity()] = axes;
  }
  return odd.at(expr.identity());
}

// One sweep of a derivative: forward transform, multiplication by i k or -k^2, and inverse
// transform. Between walls, a line joined to its mirror image has the Fourier modes and those
// half-way between them. As the line is real, its image's transform is the conjugate of its own, a
// cell further on.
void SpectralDerivatives::add_sweep(SpectralPipeline& pipeline, int number, int axis, double shift,
                                    bool adds) const {
  const Expr& node = operators_[number];
  const Expr& argument = node.arguments().front();
  const auto n = static_cast<double>(grid_.points[axis]);
  const Expr waves = grid_.waves(axis, shift);
  const Expr k = waves * (2 * std::numbers::pi / grid_.length(axis));
  Value modes = Value::carried() * (1 / n);
  if (boundaries_[axis] == Boundary::kWall) {
    const double sign = odd_axes(argument) & axis_bit(axis) ? -1 : 1;
    modes = (modes + unit_phase(waves * (2 / n)) * conj(modes) * sign) / 2.0;
  }
  const Value phase = unit_phase(Expr::index(axis) * (2 * shift / n));
  const ArrayArg target = kDerived.as(kComplex)[number / 2];
  const Expr result = (Value::carried() * phase).re + (adds ? derived_value(number, kComplex) : 0);
  pipeline.carry({conj(phase) * argument}, {target}).forward(axis);
  pipeline.assign({modes * (node.op() == Op::kFirstDerivative ? Value(0, k) : Value(-square(k)))})
      .inverse(axis);
  pipeline.assign({number % 2 == 0 ? Value(result) : Value(target.re(), result)}).store().end();
}

SpectralPipeline SpectralDerivatives::prepare(Domain& domain) const {
  SpectralPipeline pipeline(domain, "derivative");
  for (int number = 0; number < std::ssize(operators_); ++number) {
    const std::size_t first = pipeline.sweeps();
    for (const int axis : axes_in(axes_of(operators_[number]))) {
      add_sweep(pipeline, number, axis, 0, pipeline.sweeps() > first);
      if (boundaries_[axis] == Boundary::kWall) add_sweep(pipeline, number, axis, 0.5, true);
    }
  }
  return pipeline;
}

}  // namespace quench

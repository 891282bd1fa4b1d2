#include "solvers/operators/spectral_derivatives.hpp"

#include <algorithm>
#include <numbers>

#include "kernels/formula/calculus.hpp"
#include "kernels/formula/multipliers.hpp"
#include "kernels/formula/operators.hpp"
#include "kernels/formula/parity.hpp"
#include "solvers/operators/coefficient_jumps.hpp"
#include "solvers/stage/white_noise.hpp"

namespace quench {
namespace {

// Ends a sweep by storing an operator's result. The real part of its field is written first.
void store_derived(SpectralPipeline& pipeline, int number, const Expr& result) {
  const ArrayArg target = kDerived.as(kComplex)[number / 2];
  pipeline.carry({number % 2 == 0 ? Value(result) : Value(target.re(), result)}, {target})
      .store()
      .end();
}

// Whether a formula has no jump or kink in space, and a finite slope for any values of the fields.
bool is_smooth(const Expr& expr) {
  constexpr std::array kRough{Op::kLess, Op::kLessEqual, Op::kEqual, Op::kSign, Op::kFloor,
                              Op::kCeil, Op::kMod,       Op::kAbs,   Op::kMin,  Op::kMax};
  const auto is_rough = [&](const Expr& node) {
    return node.uses().axes != 0 && std::ranges::count(kRough, node.op()) > 0;
  };
  const Expr of_fields = Rewriter([](const Expr& node) -> std::optional<Expr> {
    if (node.uses().data && node.uses().axes != 0) return std::nullopt;
    return node.is_constant() ? node : Expr::scalar(0);
  })(expr);
  return !may_jump(expr) && !may_be_undefined(of_fields) &&
         std::ranges::none_of(formula::post_order({&expr, 1}), is_rough);
}

}  // namespace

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

FieldCount SpectralDerivatives::fields() const {
  // A multiplier needs a field in which its modes rest between sweeps.
  const auto is_multiplier = [](const Recorded& recorded) {
    return recorded.node.op() == Op::kFourier;
  };
  return derived_fields(operators_.size(), kComplex) +
         FieldCount::of(kComplex, std::ranges::any_of(operators_, is_multiplier) ? 1 : 0);
}

// NOLINTNEXTLINE(misc-no-recursion): the chain rule leaves derivatives only of leaves
Expr SpectralDerivatives::record(const Expr& node) {
  if (!is_derivative(node.op()) && node.op() != Op::kFourier) return node;
  const Expr& argument = node.arguments().front();
  const AxisSet axes = axes_of(node) & (grid_.long_axes() | walls_);
  Expr live =
      merge_(is_derivative(node.op()) ? Expr::apply_operator(node.op(), axes, argument) : node);
  if (live.is_constant()) return live;
  for (int number = 0; number < std::ssize(operators_); ++number) {
    if (operators_[number].node.identity() == live.identity())
      return derived_value(number, kComplex);
  }
  Continuation from = continuation_of(argument);
  if (from.has_noise) {
    from = {.odd = node.op() == Op::kFirstDerivative ? axes & walls_ : 0, .has_noise = true};
  } else if (node.op() == Op::kFourier) {
    from.odd |= held_axes_of(argument, conditions_.walls) & walls_;
  } else if (node.op() == Op::kFirstDerivative && (from.kinked & ~from.odd & axes) != 0 &&
             suits_chain_rule(argument, axes)) {
    return by_chain_rule(argument, axes);
  }
  Continuation to = from;
  AxisSet unfit = from.broken & axes;
  if (node.op() == Op::kFirstDerivative) {
    to.odd ^= axes & walls_;
  } else if (node.op() == Op::kSecondDerivative) {
    unfit |= from.kinked & ~from.odd & axes;
  } else {
    unfit |= formula::uneven_axes(symbol_in(node)) & walls_;
    // A formula that only looks even would get a cosine series, although its fields are held.
    for (std::size_t field = 0; field < conditions_.walls.size(); ++field)
      unfit |= held_axes(conditions_, field) & from.kinked & ~from.odd;
    to.kinked = 0;
  }
  to.broken |= to.kinked & axes;
  unfit_walls_ |= unfit;
  operators_.push_back({live, from, to});
  return derived_value(static_cast<int>(operators_.size()) - 1, kComplex);
}

// The diffusion of a held field stays in conservative form, which is more robust. Its wall takes
// up the error in the flux.
bool SpectralDerivatives::suits_chain_rule(const Expr& argument, AxisSet along) const {
  const auto is_slope_of_held = [&](const Expr& leaf) {
    return kDerived.is_loaded_by(leaf) && recorded_for(leaf).node.op() == Op::kFirstDerivative &&
           (axes_of(recorded_for(leaf).node) & recorded_for(leaf).argument.odd & along) != 0;
  };
  return kinks_ == Kinks::kExpanded && !argument.arguments().empty() && is_smooth(argument) &&
         !depends_on(argument, is_slope_of_held);
}

// Expands a first derivative whose argument has a kink at a wall. The series of that kink would
// misjudge the flux through the wall, to first order.
// NOLINTNEXTLINE(misc-no-recursion): as for record()
Expr SpectralDerivatives::by_chain_rule(const Expr& argument, AxisSet along) {
  return differential(argument, [&](const Expr& leaf) -> Expr {
    if (leaf.op() == Op::kCoordinate) return leaf.uses().axes == along ? 1 : 0;
    return record(Expr::apply_operator(Op::kFirstDerivative, along, leaf));
  });
}

SpectralDerivatives::Continuation SpectralDerivatives::continuation_of_leaf(
    const Expr& leaf) const {
  if (kState.is_loaded_by(leaf)) return {held_axes(conditions_, leaf.leaf().id) & walls_};
  if (kDerived.is_loaded_by(leaf)) return recorded_for(leaf).result;
  return {.kinked = leaf.uses().axes & walls_, .has_noise = leaf.uses().white_noise};
}

// A formula that is neither odd nor even goes on as its mirror image, which at least has no jump.
SpectralDerivatives::Continuation SpectralDerivatives::continuation_of(const Expr& expr) const {
  using formula::Parity;
  Continuation all;
  for (const int axis : axes_in(walls_)) {
    const Parity parity = parity_of(expr, [&](const Expr& leaf) {
      const Continuation own = continuation_of_leaf(leaf);
      all.kinked |= own.kinked;
      all.broken |= own.broken;
      all.has_noise |= own.has_noise;
      return own.odd & axis_bit(axis) ? Parity::kOdd : Parity::kEven;
    });
    if (parity == Parity::kOdd) all.odd |= axis_bit(axis);
    if (parity == Parity::kNeither) all.kinked |= axis_bit(axis);
  }
  return all;
}

// One sweep of a derivative: forward transform, multiplication by i k or -k^2, and inverse
// transform. Between walls, a line joined to its mirror image has the Fourier modes and those
// half-way between them. As the line is real, its image's transform is the conjugate of its own, a
// cell further on.
void SpectralDerivatives::add_sweep(SpectralPipeline& pipeline, int number, int axis, double shift,
                                    bool adds) const {
  const Expr& node = operators_[number].node;
  const Expr argument = with_draws(node.arguments().front());
  const auto n = static_cast<double>(grid_.points[axis]);
  const Expr waves = grid_.waves(axis, shift);
  const Expr k = waves * (2 * std::numbers::pi / grid_.length(axis));
  Value modes = Value::carried() * (1 / n);
  if (walls_ & axis_bit(axis)) {
    const double sign = operators_[number].argument.odd & axis_bit(axis) ? -1 : 1;
    modes = (modes + unit_phase(waves * (2 / n)) * conj(modes) * sign) / 2.0;
  }
  const Value phase = unit_phase(Expr::index(axis) * (2 * shift / n));
  const Expr result = (Value::carried() * phase).re + (adds ? derived_value(number, kComplex) : 0);
  pipeline.carry({conj(phase) * argument}, {kDerived.as(kComplex)[number / 2]}).forward(axis);
  pipeline.assign({modes * (node.op() == Op::kFirstDerivative ? Value(0, k) : Value(-square(k)))})
      .inverse(axis);
  store_derived(pipeline, number, result);
}

std::vector<SpectralDerivatives::Symbol> SpectralDerivatives::symbols() const {
  std::vector<Symbol> all;
  for (const auto& [node, argument, result] : operators_) {
    if (node.op() != Op::kFourier) continue;
    const WaveVector wave = Series{grid_, walls_, argument.odd}.wave_vector();
    all.push_back({wave.value_of(symbol_in(node)), wave.squared()});
  }
  return all;
}

void SpectralDerivatives::add_multiplier(SpectralPipeline& pipeline, int number) const {
  const Recorded& recorded = operators_[number];
  const Series series{grid_, walls_, recorded.argument.odd};
  pipeline.carry({series.alternated(with_draws(recorded.node.arguments().front()))},
                 {kDerived.as(kComplex)[fields().complex - 1]});
  series.forward(pipeline, series.axes());
  pipeline.multiply(
      {series.wave_vector().value_of(symbol_in(recorded.node)) * series.normalisation()});
  series.inverse(pipeline, series.axes());
  store_derived(pipeline, number, series.alternated(Value::carried().re).re);
}

SpectralPipeline SpectralDerivatives::prepare(Domain& domain) const {
  SpectralPipeline pipeline(domain, "derivative");
  for (int number = 0; number < std::ssize(operators_); ++number) {
    const Expr& node = operators_[number].node;
    if (node.op() == Op::kFourier) {
      add_multiplier(pipeline, number);
      continue;
    }
    const std::size_t first = pipeline.sweeps();
    for (const int axis : axes_in(axes_of(node))) {
      add_sweep(pipeline, number, axis, 0, pipeline.sweeps() > first);
      if (walls_ & axis_bit(axis)) add_sweep(pipeline, number, axis, 0.5, true);
    }
  }
  return pipeline;
}

}  // namespace quench

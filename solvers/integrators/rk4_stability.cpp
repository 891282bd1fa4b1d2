#include "solvers/integrators/rk4_stability.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "kernels/formula/calculus.hpp"
#include "kernels/formula/operators.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench {

namespace {

// A wave's phase advance from one point to the next, along each axis.
using Wave = std::array<double, kAxes>;

// A row of the Jacobian: the response to a wave in each real part of each field, by 2 field + part.
using Response = std::map<int, Value>;

class Linearisation {
 public:
  Linearisation(const Grid& grid, const DifferenceScheme& scheme, const Wave& wave)
      : grid_(grid), scheme_(scheme), wave_(wave) {}

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than operators nest
  Response of(const Expr& expr) {
    if (const auto known = known_.find(expr.identity()); known != known_.end())
      return known->second;
    Response response;
    if (expr.op() == Op::kLoad) {
      response[2 * static_cast<int>(expr.leaf().id) + expr.leaf().re_or_im] = 1;
    } else if (is_operator(expr.op())) {
      for (const auto& [part, inner] : of(expr.arguments().front()))
        response[part] = inner * symbol(expr);
    } else {
      for (const auto& [leaf, slope] : gradient(expr)) {
        if (!leaf.uses().data) continue;
        const Expr partial = flat_(slope);
        for (const auto& [part, inner] : of(leaf))
          response[part] = response[part] + inner * partial;
      }
    }
    return known_[expr.identity()] = response;
  }

 private:
  // The factor by which the differences of an operator multiply the wave.
  Value symbol(const Expr& node) {
    const DifferenceWeights& weights = DifferenceWeights::of_order(scheme_.order);
    double sum = 0;
    for (const int axis : axes_in(axes_of(node) & scheme_.conditions.live_axes(grid_))) {
      const double h = grid_.spacing(axis);
      double on_face = 0;
      for (std::size_t i = 0; i < weights.slope.size(); ++i) {
        const double phase = static_cast<double>(i + 1) * wave_[axis];
        if (node.op() == Op::kFirstDerivative) sum += 2 * weights.slope[i] * std::sin(phase) / h;
        if (node.op() == Op::kSecondDerivative)
          sum += 2 * weights.curvature[i] * (std::cos(phase) - 1) / (h * h);
        on_face += 2 * weights.face_slope[i] * std::sin(phase - wave_[axis] / 2) / h;
      }
      if (node.op() == Op::kDiffusion) sum -= on_face * on_face;
    }
    if (node.op() == Op::kFirstDerivative) return {0, sum};
    return node.op() == Op::kSecondDerivative ? sum : sum * flat_(node.arguments()[1]);
  }

  const Grid& grid_;
  const DifferenceScheme& scheme_;
  Wave wave_;
  std::unordered_map<const void*, Response> known_;
  // Freezes a coefficient as it is in a state without gradients, and with the stepper's own scalars
  // at 0.
  Rewriter flat_{[](const Expr& node) {
    const bool is_steppers = node.op() == Op::kScalar && !kTime.is(node) && !kStageTime.is(node);
    return is_operator(node.op()) || is_steppers ? std::optional<Expr>(0) : std::nullopt;
  }};
};

// The spectral radius of the matrix [a b; c d], whose eigenvalues are mean +- sqrt(spread).
Expr spectral_radius(const Value& a, const Value& b, const Value& c, const Value& d) {
  const auto root = [](const Expr& square) { return Expr::apply(Op::kSqrt, max(square, 0)); };
  const Value mean = (a + d) / 2.0;
  const Value spread = (a - d) * (a - d) / 4.0 + b * c;
  const Expr cross = (abs_squared(mean) * abs(spread) + real_dot(mean * mean, spread)) / 2;
  return root(abs_squared(mean) + abs(spread) + 2 * root(cross));
}

// The waves that second differences amplify most, and then those that first differences do.
std::vector<Wave> sharpest_waves(int order, int dimensions) {
  constexpr double kPi = std::numbers::pi;
  const double steep = std::array{kPi / 2, 1.797, 1.936}.at(order / 2 - 1);
  std::vector<Wave> waves{{kPi, kPi, kPi}};
  for (unsigned signs = 0; signs < 1U << (dimensions - 1); ++signs)
    waves.push_back({steep, signs & 1U ? -steep : steep, signs & 2U ? -steep : steep});
  return waves;
}

// The fastest rate at a point. A frozen coefficient that is not finite says nothing.
Expr fastest_rate(const Grid& grid, const SemiDiscreteSystem& system) {
  // Beyond these sizes, compiling the analysis would take longer than a failed run.
  constexpr std::size_t kMostPairedParts = 16;
  constexpr std::size_t kMostNodes = 5000;
  Rewriter merge = formula::merger();
  std::vector<Expr> rates;
  bool has_slopes = false;
  for (const Value& rate : system.rates)
    rates.insert(rates.end(), {merge(rate.re), merge(rate.im)});
  for (const Expr& node : post_order(rates)) has_slopes |= node.op() == Op::kFirstDerivative;
  std::vector<Wave> waves = sharpest_waves(system.scheme.order, grid.dimensions);
  if (!has_slopes) waves.resize(1);

  Expr fastest = 0;
  for (const Wave& wave : waves) {
    Linearisation linear(grid, system.scheme, wave);
    std::vector<Response> matrix;
    matrix.reserve(rates.size());
    for (const Expr& rate : rates) matrix.push_back(linear.of(rate));
    for (int a = 0; a < std::ssize(matrix); ++a) {
      Expr own = abs(matrix[a][a]);
      for (const auto& [b, across] : matrix[a]) {
        const bool is_tried = rates.size() <= kMostPairedParts || a / 2 == b / 2;
        if (b < a && is_tried && matrix[b].contains(a))
          own = max(own, spectral_radius(matrix[a][a], across, matrix[b][a], matrix[b][b]));
      }
      fastest = max(fastest, select(non_finite(own), 0, own));
    }
  }
  fastest = merge(fastest);
  return formula::post_order({&fastest, 1}).size() <= kMostNodes ? fastest : 0;
}

std::vector<Warning> check_rate(Domain& domain, const Stage& stage, const Expr& rate,
                                const Block& block, const Bindings& fields) {
  constexpr double kStableRadius = 2.78;  // of RK4, along the real and the imaginary axis
  constexpr double kClearly = 1.05;
  constexpr ResultName kFastest{"fastest"};
  const double fastest =
      rate.is_constant() ? rate.constant()
                         : Kernel(domain, KernelSpec{"rk4_stability", {}, {max_of(kFastest, rate)}})
                               .run_on(block, {fields, stage.clock_at(0)})
                               .results()[kFastest];
  if (stage.dt() * fastest <= kClearly * kStableRadius) return {};
  const std::string text = fmt::format(
      "{}: the stencil may turn unstable at dt = {:g}; on this grid, keep dt below {:.3g}",
      stage.origin, stage.dt(), kStableRadius / fastest);
  return {{stage.origin + " dt", text}};
}

}  // namespace

std::vector<Warning> check_step(Domain& domain, const Stage& stage,
                                const SemiDiscreteSystem& system, std::span<Field* const> fields) {
  const Expr rate = fastest_rate(stage.grid, system);
  return check_rate(domain, stage, rate, domain.block(), {kState, fields});
}

// With no state to go by, this takes the least of the rates of a few different uniform states.
std::vector<Warning> check_step(Domain& domain, const Stage& stage,
                                const SemiDiscreteSystem& system, const Block& sample) {
  const Expr rate = fastest_rate(stage.grid, system);
  Expr least = std::numeric_limits<double>::max();
  for (const double level : {0.0, 1.0, -1.0, 0.5}) {
    least = min(least, Rewriter([level](const Expr& node) {
                  return node.op() == Op::kLoad ? std::optional<Expr>(level) : std::nullopt;
                })(rate));
  }
  return check_rate(domain, stage, least, sample, {});
}

}  // namespace quench

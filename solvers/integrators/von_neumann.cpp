#include "solvers/integrators/von_neumann.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/formula/calculus.hpp"
#include "kernels/formula/multipliers.hpp"
#include "kernels/formula/operators.hpp"
#include "solvers/integrators/etdrk4_plan.hpp"
#include "solvers/mesh/coordinates.hpp"
#include "solvers/stage/white_noise.hpp"

namespace quench {

namespace {

// A row of the Jacobian: the response to a wave in each real part of each field, by 2 field + part.
using Response = std::map<int, Value>;

// What the derivatives along each axis do to one wave. A first derivative multiplies it by i times
// `slope`, a second by `curvature`, and diffuse() by its coefficient times `diffusion`.
struct Wave {
  std::array<double, kAxes> slope{};
  std::array<double, kAxes> curvature{};
  std::array<double, kAxes> diffusion{};
  std::vector<Expr> damping{};         // by field: the rate at which an exact linear part damps it
  std::map<int, Response> coupling{};  // by part: what a wall adds to it from other fields
  bool is_uniform = false;             // integrals and means see no other wave
};

class Linearisation {
 public:
  explicit Linearisation(const Wave& wave) : wave_(wave) {}

  // NOLINTNEXTLINE(misc-no-recursion): no deeper than operators nest
  Response of(const Expr& expr) {
    if (const auto known = known_.find(expr.identity()); known != known_.end())
      return known->second;
    Response response;
    if (expr.op() == Op::kLoad) {
      const int part = 2 * static_cast<int>(expr.leaf().id) + expr.leaf().re_or_im;
      if (wave_.coupling.contains(part)) response = wave_.coupling.at(part);
      response[part] = 1;
    } else if (is_integral(expr.op())) {
      const auto over_box = [&](const Expr& part) { return Expr::apply(expr.op(), part); };
      for (const auto& [part, inner] : wave_.is_uniform ? of(expr.arguments()[0]) : Response())
        response[part] = inner.each_part(over_box);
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
  // The factor by which an operator multiplies the wave.
  Value symbol(const Expr& node) {
    const auto sum_of = [&](const std::array<double, kAxes>& factors) {
      double sum = 0;
      for (const int axis : axes_in(axes_of(node))) sum += factors[axis];
      return sum;
    };
    if (node.op() == Op::kFirstDerivative) return {0, sum_of(wave_.slope)};
    if (node.op() == Op::kSecondDerivative) return sum_of(wave_.curvature);
    const auto [kx, ky, kz] = wave_.slope;
    if (node.op() == Op::kFourier) return WaveVector{{kx, ky, kz}}.value_of(symbol_in(node));
    return sum_of(wave_.diffusion) * flat_(node.arguments()[1]);
  }

  const Wave& wave_;
  std::unordered_map<const void*, Response> known_;
  // Freezes a coefficient as it is in a state without gradients, and with the stepper's own scalars
  // at 0.
  Rewriter flat_{[](const Expr& node) {
    const bool is_steppers = node.op() == Op::kScalar && !kTime.is(node) && !kStageTime.is(node);
    const bool is_gradient = is_operator(node.op()) && !is_integral(node.op());
    return is_gradient || is_steppers ? std::optional<Expr>(0) : std::nullopt;
  }};
};

Expr root(const Expr& square) { return Expr::apply(Op::kSqrt, max(square, 0)); }

// The square of the spectral radius of the matrix [a b; c d], whose eigenvalues are mean +-
// sqrt(spread).
Expr squared_radius(const Value& a, const Value& b, const Value& c, const Value& d) {
  const Value mean = (a + d) / 2.0;
  const Value spread = (a - d) * (a - d) / 4.0 + b * c;
  const Expr cross = (abs_squared(mean) * abs(spread) + real_dot(mean * mean, spread)) / 2;
  return abs_squared(mean) + abs(spread) + 2 * root(cross);
}

// The real and imaginary part of each rate, with what they share merged.
std::vector<Expr> merged_parts(std::span<const Value> rates) {
  Rewriter merge = formula::merger();
  std::vector<Expr> parts;
  for (const Value& noisy : rates) {
    const Value rate = without_noise(noisy);
    parts.insert(parts.end(), {merge(rate.re), merge(rate.im)});
  }
  return parts;
}

// The signs of a wave's direction along the axes. Only a first derivative tells them apart.
std::vector<std::array<double, kAxes>> directions(std::span<const Expr> rates, int dimensions) {
  const bool has_slopes =
      std::ranges::count(post_order(rates), Op::kFirstDerivative, &Expr::op) > 0;
  std::vector<std::array<double, kAxes>> all;
  for (unsigned signs = 0; has_slopes && signs < 1U << (dimensions - 1); ++signs)
    all.push_back({1, signs & 1U ? -1.0 : 1.0, signs & 2U ? -1.0 : 1.0});
  return all;
}

// The fastest rate at a point. A frozen coefficient that is not finite says nothing.
Expr fastest_rate(std::span<const Expr> rates, std::span<const Wave> waves) {
  // Beyond these sizes, compiling the analysis would take longer than a failed run.
  constexpr std::size_t kMostPairedParts = 16;
  constexpr std::size_t kMostNodes = 5000;
  // The squared share of the damping that holds off a rate which is not real.
  constexpr double kAgainstOscillation = 0.5;
  Expr fastest = 0;
  for (const Wave& wave : waves) {
    Linearisation linear(wave);
    std::vector<Response> matrix;
    matrix.reserve(rates.size());
    for (const Expr& rate : rates) matrix.push_back(linear.of(rate));
    const auto damping = [&](int part) {
      return wave.damping.empty() ? 0 : square(wave.damping[part / 2]);
    };
    for (int a = 0; a < std::ssize(matrix); ++a) {
      const Value diagonal = matrix[a][a];
      Expr own = abs_squared(diagonal) - (diagonal.im.is(0) ? 1 : kAgainstOscillation) * damping(a);
      for (const auto& [b, across] : matrix[a]) {
        const bool is_tried = rates.size() <= kMostPairedParts || a / 2 == b / 2;
        if (b >= a || !is_tried || !matrix[b].contains(a)) continue;
        own = max(own, squared_radius(diagonal, across, matrix[b][a], matrix[b][b]) -
                           kAgainstOscillation * min(damping(a), damping(b)));
      }
      fastest = max(fastest, select(non_finite(own), 0, own));
    }
  }
  fastest = formula::merger()(root(fastest));
  return formula::post_order({&fastest, 1}).size() <= kMostNodes ? fastest : 0;
}

// The wave whose phase advances by `phases` from one point to the next, as differences see it.
Wave on_differences(const Grid& grid, const DifferenceScheme& scheme,
                    const std::array<double, kAxes>& phases) {
  const DifferenceWeights& weights = DifferenceWeights::of_order(scheme.order);
  Wave wave;
  for (const int axis : axes_in(scheme.conditions.live_axes(grid))) {
    const double h = grid.spacing(axis);
    double on_face = 0;
    for (std::size_t i = 0; i < weights.slope.size(); ++i) {
      const double phase = static_cast<double>(i + 1) * phases[axis];
      wave.slope[axis] += 2 * weights.slope[i] * std::sin(phase) / h;
      wave.curvature[axis] += 2 * weights.curvature[i] * (std::cos(phase) - 1) / (h * h);
      on_face += 2 * weights.face_slope[i] * std::sin(phase - phases[axis] / 2) / h;
    }
    wave.diffusion[axis] = -on_face * on_face;
  }
  return wave;
}

// The wave with these shares of the grid's highest wavenumbers.
Wave in_modes(const Grid& grid, std::span<const LinearSplit> splits,
              const std::array<double, kAxes>& direction, double share) {
  Wave wave;
  for (const int axis : axes_in(grid.long_axes())) {
    wave.slope[axis] = direction[axis] * share * std::numbers::pi / grid.spacing(axis);
    wave.curvature[axis] = -wave.slope[axis] * wave.slope[axis];
  }
  for (const LinearSplit& split : splits)
    wave.damping.push_back(max(-symbol_at(split.linear, wave.slope).re, 0));
  return wave;
}

// How fast the linear part amplifies any of the waves, if the rest has to follow that.
Expr growth_of_linear_part(std::span<const LinearSplit> splits, std::span<const Expr> rests,
                           std::span<const Wave> waves) {
  if (std::ranges::none_of(rests, [](const Expr& rest) { return rest.uses().data; })) return 0;
  Expr growth = 0;
  for (const LinearSplit& split : splits) {
    for (const Wave& wave : waves) growth = max(growth, symbol_at(split.linear, wave.slope).re);
  }
  return growth;
}

// The fastest rate in the cells that touch one face, where a condition can raise it.
class RateAtWall {
 public:
  RateAtWall(const Grid& grid, const SemiDiscreteSystem& system, int face)
      : grid_(grid), system_(system), face_(face) {}

  // The interior's rate with the fields at the values that the wall holds, which matters while the
  // cells are still far from those, as in a dry medium. It is 0 if the wall changes nothing.
  [[nodiscard]] Expr with_held_values(const Expr& interior) const {
    const Expr held = Rewriter([&](const Expr& node) -> std::optional<Expr> {
      if (!kState.is_loaded_by(node)) return std::nullopt;
      const FaceCondition& own = wall(node.leaf().id);
      if (!own.holds_value()) return node;
      return on_face(node.leaf().re_or_im == 0 ? own.given.re : own.given.im);
    })(interior);
    return held.identity() == interior.identity() ? 0 : held;
  }

  // A Robin gradient is implicit in its own field, and never stiffer there than a held value. What
  // it takes from other fields acts on the last cell as a sawtooth of h/4 times that gradient
  // would.
  [[nodiscard]] Expr with_coupled_gradients(std::span<const Expr> rates,
                                            std::span<const Wave> waves) const {
    std::vector<Wave> coupled(waves.begin(), waves.end());
    const double h = grid_.spacing(face_ / 2);
    for (int part = 0; part < 2 * std::ssize(system_.rates); ++part) {
      const FaceCondition& own = wall(part / 2);
      if (!own.is_robin()) continue;
      Response slopes = slopes_of(part % 2 == 0 ? own.given.re : own.given.im);
      const Expr implicit = 1 + h / 2 * (abs(slopes[part]) + abs(slopes[part ^ 1]));
      for (const auto& [other, slope] : slopes) {
        for (Wave& wave : coupled) {
          if (other / 2 != part / 2) wave.coupling[part][other] = slope * (-h / 4) / implicit;
        }
      }
    }
    return coupled.front().coupling.empty() ? 0 : fastest_rate(rates, coupled);
  }

  // Gershgorin's bound on what given fluxes add. A value on the face is up to twice the last
  // cell's.
  [[nodiscard]] Expr of_fluxes() const {
    Expr most = 0;
    for (std::size_t field = 0; field < system_.rates.size(); ++field) {
      const Value flux = wall(field).flux.value_or(0.0);
      for (const Expr& part : {flux.re, flux.im}) {
        Expr sum = 0;
        for (const auto& [other, slope] : slopes_of(part)) sum = sum + abs(slope);
        most = most.is(0) ? sum : max(most, sum);
      }
    }
    return most * (2 / grid_.spacing(face_ / 2));
  }

  // `rate` in the cells that touch the face, and 0 elsewhere.
  [[nodiscard]] Expr confined(const Expr& rate) const {
    const auto last = static_cast<double>(grid_.points[face_ / 2] - 1);
    return where(equal(Expr::index(face_ / 2), face_ % 2 * last), select(non_finite(rate), 0, rate),
                 0);
  }

 private:
  [[nodiscard]] const FaceCondition& wall(std::size_t field) const {
    return system_.scheme.conditions.walls[field][face_];
  }

  [[nodiscard]] Expr on_face(const Expr& given) const {
    return CellCoordinates(grid_, system_.scheme.conditions.boundaries).on_box_face(given, face_);
  }

  // The derivatives of a condition by the parts of the fields, at the last cell's values.
  [[nodiscard]] Response slopes_of(const Expr& given) const {
    const Expr of_loads = Rewriter([&](const Expr& node) -> std::optional<Expr> {
      if (node.op() != Op::kVariable) return std::nullopt;
      const auto number = static_cast<int>(node.leaf().id);
      return kState.as(system_.complex[number / 2])[number / 2].load(number % 2);
    })(on_face(given));
    const Wave flat;
    return Linearisation(flat).of(of_loads);
  }

  const Grid& grid_;
  const SemiDiscreteSystem& system_;
  int face_;
};

Expr with_walls(const Grid& grid, const SemiDiscreteSystem& system, std::span<const Expr> rates,
                std::span<const Wave> waves) {
  // The ghosts of a clamped face raise the largest eigenvalue of a fourth difference by this much.
  const double clamped = std::array{1.8, 1.4, 1.2}.at(system.scheme.order / 2 - 1);
  const BoundaryConditions& conditions = system.scheme.conditions;
  const Expr interior = fastest_rate(rates, waves);
  Expr fastest = interior;
  Expr added = 0;
  double factor = 1;
  for (int face = 0; face < kBoxFaces; ++face) {
    if (conditions.boundaries[face / 2] == Boundary::kPeriodic) continue;
    const RateAtWall wall(grid, system, face);
    for (const Expr& rate :
         {wall.with_held_values(interior), wall.with_coupled_gradients(rates, waves)}) {
      if (!rate.is(0)) fastest = max(fastest, wall.confined(rate));
    }
    added = added + wall.confined(wall.of_fluxes());
    for (const FaceConditions& own : conditions.walls) {
      if (own[face].kind == FaceCondition::Kind::kClamped) factor = clamped;
    }
  }
  return factor * fastest + added;
}

}  // namespace

// Second differences amplify the sawtooth most, and first differences a longer wave.
Expr fastest_rate_of_differences(const Grid& grid, const SemiDiscreteSystem& system) {
  constexpr double kPi = std::numbers::pi;
  const std::vector<Expr> rates = merged_parts(system.rates);
  const double steep = std::array{kPi / 2, 1.797, 1.936}.at(system.scheme.order / 2 - 1);
  std::vector waves{on_differences(grid, system.scheme, {kPi, kPi, kPi})};
  for (const auto& [x, y, z] : directions(rates, grid.dimensions))
    waves.push_back(on_differences(grid, system.scheme, {x * steep, y * steep, z * steep}));
  if (std::ranges::any_of(rates, [](const Expr& rate) { return rate.uses().integrals; }))
    waves.push_back({.is_uniform = true});
  return with_walls(grid, system, rates, waves);
}

// The rest is fastest at the highest wavenumber, but may first escape the damping at any lower one.
// So the waves descend in steps of sqrt(2) until the damping no longer matters.
Expr fastest_rate_of_spectral_rest(const Grid& grid, const SemiDiscreteSystem& system, double dt) {
  constexpr int kMostWaves = 16;
  constexpr double kFaintDamping = 0.5;
  constexpr double kCubic = 3;
  constexpr std::array kDiagonal{1.0, 1.0, 1.0};
  std::vector<LinearSplit> splits;
  std::vector<Value> rests;
  for (const Value& rate : system.rates) {
    const LinearSplit& split =
        splits.emplace_back(spectral_split(grid, system, static_cast<int>(rests.size())));
    const Value rest = split.rest_as_formula();
    rests.push_back(rate.complex ? rest : rest.re);
  }
  const std::vector<Expr> rates = merged_parts(rests);
  std::vector waves{in_modes(grid, splits, kDiagonal, 0)};
  waves.front().is_uniform = true;
  const bool has_derivatives =
      std::ranges::any_of(rates, [](const Expr& rate) { return rate.uses().operators > 0; });
  const double highest = std::ranges::all_of(series_of_fields(grid, system), &Series::is_dealiased)
                             ? kDealiasedBand
                             : 1;
  for (int i = 0; i < kMostWaves && has_derivatives; ++i) {
    const double share = highest * std::exp2(-i / 2.0);
    waves.push_back(in_modes(grid, splits, kDiagonal, share));
    const bool is_last = std::ranges::all_of(waves.back().damping, [&](const Expr& damping) {
      return less(damping * dt, kFaintDamping).is(1);
    });
    if (i > 0 && !is_last) continue;
    for (const auto& direction : directions(rates, grid.dimensions)) {
      if (direction != kDiagonal) waves.push_back(in_modes(grid, splits, direction, share));
    }
    if (is_last) break;
  }
  return max(fastest_rate(rates, waves), kCubic * growth_of_linear_part(splits, rates, waves));
}

}  // namespace quench

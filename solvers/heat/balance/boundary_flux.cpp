#include "solvers/heat/balance/boundary_flux.hpp"

#include "kernels/formula/calculus.hpp"

namespace quench::heat {

namespace {

constexpr double kStefanBoltzmann = 5.670374419e-8;

// The Newton steps for the face's temperature, which are unrolled in the kernel. Radiation alone is
// convex, and needs fewer than a deck's own law, such as a boiling curve.
constexpr int kStepsForRadiation = 8;
constexpr int kStepsForAnyLaw = 12;
constexpr int kUnwatchedSteps = 3;  // the first steps, which may cross the whole bracket

constexpr double kFar = 1e30;  // stands for a bound that is not known

// The law of a Neumann or Robin condition, as a formula of the face's temperature T.
Expr inflow_per_area(const Face& face, double absolute_zero) {
  const Expr temperature = Expr::variable(kTemperature);
  const Expr& ambient = face.ambient.value.re;
  const auto fourth = [&](const Expr& t) { return square(square(max(t - absolute_zero, 0))); };
  return face.flux.value.re + face.convection.value.re * (ambient - temperature) +
         kStefanBoltzmann * face.emissivity.value.re * (fourth(ambient) - fourth(temperature));
}

// A linear Robin condition in series with the half cell. Its inflow is `supply` if the face is at
// the cell's temperature, and falls by `sink_slope` for each degree above that.
BoundaryFlux in_series(const Expr& cell, const Expr& conductance, const Expr& supply,
                       const Expr& sink_slope) {
  const Expr sum = conductance + sink_slope;
  const Expr share = select(sum, conductance / sum, 1);
  return {supply * share, max(sink_slope, 0) * share, cell + supply * select(sum, 1 / sum, 0),
          1 - share};
}

// A bracket for Newton's method: the temperatures below which a face surely gains heat, and above
// which it surely loses heat.
std::array<Expr, 2> newton_bracket(const Face& face, double absolute_zero) {
  const Expr& flux = face.flux.value.re;
  const Expr& ambient = face.ambient.value.re;
  const Expr& emissivity = face.emissivity.value.re;
  if (uses(ambient + flux, kTemperature)) return {-kFar, kFar};
  if (flux.is(0)) return {ambient, ambient};
  if (emissivity.is(0) || uses(emissivity, kTemperature)) return {-kFar, kFar};
  const Expr fourth =
      square(square(ambient - absolute_zero)) + max(flux, 0) / (kStefanBoltzmann * emissivity);
  return {-kFar, select(emissivity, sqrt(sqrt(Value(fourth))).re + absolute_zero, kFar)};
}

}  // namespace

BoundaryFlux solve_boundary_flux(const Face& face, const HalfCell& half, const Expr& reference,
                                 double absolute_zero,
                                 const std::function<Expr(const Expr&)>& place) {
  const Expr& cell = half.temperature;
  const auto at = [&](const Expr& expr, const Expr& t) {
    return with(expr, kTemperature, t + reference);
  };
  const auto conductance_to = [&](const Expr& t) { return at(half.conductance, (cell + t) / 2); };
  if (face.is_insulated()) return {0, 0, cell, 0};
  if (face.temperature) {
    const Expr given = place(face.temperature->value.re) - reference;
    const Expr conductance = conductance_to(given);
    return {conductance * (given - cell), conductance, given, 1};
  }

  const Expr inflow = half.area * place(inflow_per_area(face, absolute_zero));
  const Expr sink_slope = sink_slope_of(inflow);
  const bool is_linear =
      !uses(half.conductance, kTemperature) &&
      is_affine(inflow, [](const Expr& leaf) { return leaf.op() == Op::kVariable; });
  if (is_linear) return in_series(cell, half.conductance, at(inflow, cell), sink_slope);

  // A nonlinear condition takes Newton's method, with bisection where a step would leave the
  // bracket or swing from one end of it to the other.
  const auto [gaining, losing] = newton_bracket(face, absolute_zero);
  Expr low = gaining.is(-kFar) ? gaining : min(cell, place(gaining) - reference);
  Expr high = losing.is(kFar) ? losing : max(cell, place(losing) - reference);
  const bool has_own_law = uses(face.flux.value.re + face.convection.value.re, kTemperature);
  BoundaryFlux flux{0, 0, cell, 0};
  for (int step = 0; step < (has_own_law ? kStepsForAnyLaw : kStepsForRadiation); ++step) {
    const Expr guess = flux.temperature;
    const Expr conductance = conductance_to(guess);
    // An inflow that rises with T must not reverse the step.
    const Expr slope = max(at(sink_slope, guess), has_own_law ? -0.9 * conductance : 0);
    flux = in_series(cell, conductance, fma(slope, guess - cell, at(inflow, guess)), slope);
    const Expr next = flux.temperature;
    low = select(less(guess, next), guess, low);
    high = select(less(next, guess), guess, high);
    const Expr strays = less((step < kUnwatchedSteps ? 1 : 0.9) * (high - low), abs(next - guess));
    flux.temperature = step == 0 ? clamp(next, low, high) : select(strays, (low + high) / 2, next);
  }
  if (!uses(inflow, kTemperature)) return {inflow, 0, flux.temperature, 0};
  return flux;
}

}  // namespace quench::heat

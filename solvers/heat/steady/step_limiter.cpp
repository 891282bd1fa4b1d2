#include "solvers/heat/steady/step_limiter.hpp"

#include <unordered_map>

#include "kernels/formula/calculus.hpp"
#include "solvers/heat/steady/critical_points.hpp"

namespace quench::heat {

namespace {

constexpr ArrayArg kProposedStep = ArrayArg::field("step", kReal);
constexpr ResultName kAtPoles{"at_poles"};
constexpr ResultName kAtPeaks{"at_peaks"};
constexpr ResultName kLongestStep{"longest_step"};

// A pole counts as passed from this share of a step on, so that no step ends right beside one.
constexpr double kBeyondEnd = 1.0625;

// Whether a step makes a formula negative that was positive.
Expr turns_negative(const Expr& expr, const StepPath& way) {
  return less(0, way.at(expr, 0)) * less(way.at(expr, kBeyondEnd), 0);
}

// Whether a divisor changes its sign, or falls and rises again, as an even power does at its root.
// A shallow dip does not count, so a cell that has come close to a harmless one can pass it.
Expr passes_root_of(const Expr& divisor, const StepPath& way) {
  constexpr double kShallow = 1e-5;
  const Expr first = way.at(divisor, 0);
  const auto relative_fall = [&](double share) {
    return way.at(sink_slope_of(divisor), share) * way.change / first;
  };
  const Expr flips = Expr::apply(Op::kLessEqual, way.at(divisor, kBeyondEnd) / first, 0);
  return select(
      first, max(flips, less(kShallow, relative_fall(0)) * less(relative_fall(kBeyondEnd), 0)), 0);
}

// Whether a step passes a point where this one operation is not defined.
Expr passes_singularity(const Expr& node, const StepPath& way) {
  const std::span<const Expr> arguments = node.arguments();
  switch (node.op()) {
    case Op::kDivide:
      return uses(arguments[1], kTemperature) ? passes_root_of(arguments[1], way) : 0;
    case Op::kTan: return passes_root_of(Expr::apply(Op::kCos, arguments[0]), way);
    case Op::kSqrt:
    case Op::kLog:
    case Op::kLog10: return turns_negative(arguments[0], way);
    case Op::kPower: {
      const Expr exponent = way.at(arguments[1], 0);
      const Expr is_whole = equal(exponent, Expr::apply(Op::kFloor, exponent));
      return select(less(exponent, 0), passes_root_of(arguments[0], way),
                    select(is_whole, 0, turns_negative(arguments[0], way)));
    }
    default: return 0;
  }
}

// Whether an operation's value depends on one of its arguments during a step. A branch must be
// taken at both ends, so that a law may keep its own poles out of reach with if().
Expr heeds_argument(const Expr& node, std::size_t index, const StepPath& way) {
  const std::span<const Expr> arguments = node.arguments();
  const auto is_zero = [&](const Expr& expr, double share) {
    return equal(way.at(expr, share), 0);
  };
  if ((node.op() == Op::kSelect || node.op() == Op::kWhere) && index > 0) {
    const Expr zeros = is_zero(arguments[0], 0) + is_zero(arguments[0], 1);
    return equal(zeros, index == 1 ? 0 : 2);
  }
  if (node.op() != Op::kMultiply) return 1;
  const Expr& factor = arguments[1 - index];
  return 1 - is_zero(factor, 0) * is_zero(factor, 1);
}

// Whether a step passes a singularity of any operation that the law's value depends on.
Expr passes_pole(const Expr& law, const StepPath& way) {
  std::unordered_map<const void*, Expr> passes;  // for each node that depends on T
  for (const Expr& node : formula::post_order({&law, 1})) {
    if (node.op() == Op::kVariable) passes[node.identity()] = 0;
    std::optional<Expr> any;
    for (std::size_t index = 0; index < node.arguments().size(); ++index) {
      const auto found = passes.find(node.arguments()[index].identity());
      if (found == passes.end()) continue;
      if (!any) any = passes_singularity(node, way);
      if (found->second.is(0)) continue;
      const Expr within = select(heeds_argument(node, index, way), found->second, 0);
      any = any->is(0) ? within : max(*any, within);
    }
    if (!any) continue;
    // A quotient has no pole where a mask makes its numerator 0.
    if (node.op() == Op::kDivide && !any->is(0)) {
      const Expr& numerator = node.arguments()[0];
      any = select(abs(way.at(numerator, 0)) + abs(way.at(numerator, 1)), *any, 0);
    }
    passes[node.identity()] = *any;
  }
  return passes[law.identity()];
}

// Whether the law resists a step more on its way than at either end. A peak that is low beside the
// law's values does not count, so a cell that has come close to one can pass it.
Expr passes_peak(const Expr& law, const StepPath& way) {
  constexpr int kSamples = 16;
  constexpr double kLow = 0.02;
  const Expr against = -Expr::apply(Op::kSign, way.change);
  const Expr first = against * way.at(law, 0);
  const Expr last = against * way.at(law, 1);
  Expr peak = first;
  for (int sample = 1; sample < kSamples; ++sample) {
    const double even = static_cast<double>(sample) / kSamples;
    peak = max(peak, against * way.at(law, even * even));  // closest where the step begins
  }
  for (const auto& [is_passed, value] : critical_points_of(law, way))
    peak = max(peak, where(is_passed, select(non_finite(value), first, against * value), first));
  return less(kLow * max(abs(peak), max(abs(first), abs(last))), peak - max(first, last));
}

// Whether a source ends up resisting far more than the cell's conduction and the source's own slope
// could balance. Newton's method would creep back from there, if the source is an exponential.
Expr overshoots(const Expr& source, const Expr& diagonal, const StepPath& way) {
  constexpr double kFarMore = 10;
  return less(kFarMore * (abs(way.at(source, 0)) + diagonal * abs(way.change)),
              -Expr::apply(Op::kSign, way.change) * way.at(source, 1));
}

}  // namespace

// step' = step / 2 in the cells where it passes a pole or a peak.
StepLimiter::StepLimiter(StageContext& context) : context_(context) {
  const FiniteVolumeBalance& balance = context.balance();
  const Expr step = kProposedStep.re();
  const auto placed = [&](const Expr& formula) {
    return with(with(context.cells().at_centre(formula), kPeakTemperature, balance.peak),
                kLiquidFraction, balance.liquid_fraction);
  };
  const Model& model = context.model();
  const StepPath of_cell{balance.temperature + balance.reference, step};
  Expr at_pole = 0;
  Expr at_peak = 0;
  const Expr source = Integrals(context.integrals())(model.source.value.re);
  if (!is_linear_in_temperature(source)) {
    const Expr law = placed(source);
    const Expr diagonal = balance.stiffness * balance.capacity;
    at_pole = select(balance.inside, passes_pole(law, of_cell), 0);
    at_peak = select(balance.inside,
                     max(passes_peak(law, of_cell), overshoots(law, diagonal, of_cell)), 0);
  }
  // Radiation has neither poles nor peaks. The search for a face's T starts from its cell's, so
  // neither of them may pass a pole.
  for (int index = 0; index < model.face_count(); ++index) {
    const Face& face = model.faces[index];
    const BoundaryFlux& flux = balance.boundary_fluxes.at(index);
    const Expr excess = Expr::variable(kTemperature) - face.ambient.value.re;
    const Expr inflow = face.flux.value.re - face.convection.value.re * excess;
    if (face.temperature || is_linear_in_temperature(inflow)) continue;
    if (index >= kSurface && balance.surfaces.empty()) break;
    const Expr law =
        with_normal(placed(inflow), index < kSurface ? normal_of(index)
                                                     : balance.surfaces[index - kSurface].normal);
    const Expr acts = less(0, abs(flux.inflow) + flux.sink_slope);
    const StepPath of_face{flux.temperature + balance.reference,
                           (1 - flux.dirichlet_weight) * step};
    at_pole =
        max(at_pole, where(acts, max(passes_pole(law, of_cell), passes_pole(law, of_face)), 0));
    at_peak = max(at_peak, where(acts, passes_peak(law, of_face), 0));
  }
  if (at_pole.is(0) && at_peak.is(0)) return;
  halving_ = context.prepare(
      {{"steady_limit_step",
        {{kProposedStep, select(at_pole + at_peak, step / 2, step)}},
        {max_of(kAtPoles, at_pole), max_of(kAtPeaks, at_peak), max_of(kLongestStep, abs(step))}}});
}

bool StepLimiter::shorten(Field& step) {
  constexpr int kMostHalvings = 100;
  met_pole_ = false;
  if (!halving_) return false;
  const Bindings arguments{{kProposedStep, step}, context_.stage().clock_at(0)};
  int halvings = 0;
  for (; halvings < kMostHalvings; ++halvings) {
    const Results results = halving_->run(context_.bindings(arguments)).results();
    met_pole_ = met_pole_ || results[kAtPoles] > 0;
    longest_step_ = results[kLongestStep];
    if (!(results[kAtPoles] + results[kAtPeaks] > 0)) break;
  }
  return halvings > 0;
}

}  // namespace quench::heat

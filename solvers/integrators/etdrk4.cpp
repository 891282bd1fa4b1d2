#include "solvers/integrators/etdrk4.hpp"

#include <ranges>
#include <utility>

#include "kernels/formula/calculus.hpp"
#include "solvers/integrators/compensated_sum.hpp"
#include "solvers/integrators/step_control.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench {

namespace {

// A field's kernels read the whole state, and these arrays of the field's own.
constexpr ArrayArg kNext = ArrayArg::field("next", kComplex);
constexpr ArrayArg kModes = ArrayArg::field("modes", kComplex);
constexpr ArrayArg kRates = ArrayArg::field("rate", kComplex);  // N(v), N(a) and N(b)
constexpr ArrayArg kWeights = ArrayArg::field("weight", kComplex);
constexpr ArrayArg kStart = ArrayArg::field("start", kComplex);
constexpr ArrayArg kRemainder = ArrayArg::field("remainder", kComplex);
// All fields share these work arrays.
constexpr ArrayArg kPartialSum = ArrayArg::field("partial_sum", kComplex);
constexpr ArrayArg kComplexWork = ArrayArg::field("complex_work", kComplex);

// The positions of E, Q, f1, f2 and f3 among a field's weights.
enum Weight : std::uint8_t { kHalfStep, kHalfGain, kOfFirst, kOfMiddle, kOfLast };

// phi_0 = exp z and phi_{n+1} = (phi_n - 1/n!) / z, which would cancel near 0, so a Taylor series
// serves there.
std::array<Value, 4> phi_functions(const Value& z) {
  constexpr int kLastFactorial = 20;
  Value series = 1;
  for (int n = kLastFactorial; n > 3; --n) series = 1.0 + z * series / static_cast<double>(n);
  const Expr is_small = less(abs_squared(z), 1);
  const Value first = (exp(z) - 1.0) / z;
  const Value second = (first - 1.0) / z;
  const Value third = series / 6.0;
  return {exp(z), select(is_small, 1.0 + z * (0.5 + z * third), first),
          select(is_small, 0.5 + z * third, second), select(is_small, third, (second - 0.5) / z)};
}

// 1 for the modes that the two-thirds rule keeps, and 0 for the rest.
Expr dealias_mask(const Grid& grid) {
  Expr inner = 1;
  for (const int axis : axes_in(grid.long_axes()))
    inner = inner * less(3 * abs(Value(grid.waves(axis))), static_cast<double>(grid.points[axis]));
  return inner;
}

// The weights that vary from mode to mode go into complex arrays, two to an array if they are real.
void store_weights(std::vector<Value> weights, Etdrk4::Plan::OfField& plan) {
  bool has_room = false;
  for (Value& weight : weights) {
    if (weight.uses().uniform()) continue;
    if (!has_room || weight.complex) plan.stored.push_back(weight);
    const Value array = kWeights[std::ssize(plan.stored) - 1].value();
    if (weight.complex) {
      weight = array;
      has_room = false;
    } else {
      if (has_room) plan.stored.back() = {plan.stored.back().re, weight.re};
      weight = has_room ? array.im : array.re;
      has_room = !has_room;
    }
  }
  plan.weights = std::move(weights);
}

// The modes after that phase: v, a, b, c or v' of the header. `carried` is what the phase has
// transformed. With `gives_change`, the last phase gives only what the step adds, by a last weight
// that is E^2 - 1.
Value stepped(const Etdrk4::Plan::OfField& plan, int phase, const Value& carried,
              bool gives_change) {
  if (phase == 0) return carried;
  const Value v = kModes.value();
  const Value& half = plan.weights[kHalfStep];
  const Value linear = phase == 4 && gives_change ? plan.weights.back() * v : half * (half * v);
  if (plan.rest.empty()) return phase < 3 ? half * v : linear;
  const auto rate = [](int stage) { return kRates[stage].value(); };
  const Value& gain = plan.weights[kHalfGain];
  if (phase < 3) return half * v + gain * carried;
  if (phase == 3) return half * (half * v + gain * rate(0)) + gain * (2.0 * carried - rate(0));
  return linear + plan.weights[kOfFirst] * rate(0) + plan.weights[kOfMiddle] * (rate(1) + rate(2)) +
         plan.weights[kOfLast] * carried;
}

// u = start + (change + remainder), where u holds the change.
KernelSpec adding_change(bool complex) {
  const ArrayArg u = kState.as(complex);
  const ArrayArg remainder = kRemainder.as(complex);
  const CompensatedSum added =
      compensated_sum(kStart.as(complex).value(), u.value() + remainder.value());
  return {"etdrk4_add_change", {{u, added.sum}, {remainder, added.remainder}}};
}

// The array in which a field's values rest between the sweeps of a transform.
ArrayArg transform_storage(const Etdrk4::Plan::OfField& plan) {
  return plan.stored_complex ? kNext : kComplexWork;
}

}  // namespace

std::vector<Value> etdrk4_weights(const Value& z, const Expr& dt) {
  const std::array<Value, 4> half = phi_functions(z / 2.0);
  const std::array<Value, 4> phi = phi_functions(z);
  return {half[0], half[1] * (dt / 2), (phi[1] - 3.0 * phi[2] + 4.0 * phi[3]) * dt,
          (phi[2] - 2.0 * phi[3]) * (2 * dt), (4.0 * phi[3] - phi[2]) * dt};
}

Etdrk4::Plan::Plan(const Mesh& mesh, const Stage& stage, const SemiDiscreteSystem& system)
    : cache(mesh),
      operators(stage.grid, stage.boundaries),
      compensates(is_compensated(mesh.precision())) {
  std::vector<Expr> inner_parts;
  for (const Value& rate : system.rates) {
    const LinearSplit parts(rate, static_cast<int>(of_fields.size()));
    OfField& plan =
        of_fields.emplace_back(OfField{rate.complex, system.complex[of_fields.size()], parts.rest});
    needs_partial_sum |= plan.rest.size() > 1;
    needs_complex_work |= !plan.stored_complex;
    bool is_coupled = false;
    for (auto& [outer, inner] : plan.rest) {
      inner_parts.insert(inner_parts.end(), {inner.re, inner.im});
      is_coupled |= inner.uses().data;
      inner = cache.cached(inner.each_part(operators));
    }
    const Value symbol = symbol_of(parts.linear, stage.grid);
    const Value z = symbol * Expr(kDt);
    std::vector<Value> weights = etdrk4_weights(z, kDt);
    if (plan.rest.empty()) weights.resize(1);
    // A growing mode beyond the dealiasing cutoff would never feel the terms that should stop it.
    // The test leaves out dt, so that it folds to a constant where L is constant.
    const Expr is_dropped = is_coupled ? less(0, symbol.re) * (1 - dealias_mask(stage.grid)) : 0;
    if (is_coupled) {
      weights[kHalfStep] = select(is_dropped, Value(0), weights[kHalfStep]);
      for (Value& weight : std::span(weights).subspan(1)) {
        if (!weight.uses().uniform()) weight = select(dealias_mask(stage.grid), weight, Value(0));
      }
    }
    if (compensates) weights.push_back(select(is_dropped, Value(-1), z * phi_functions(z)[1]));
    store_weights(std::move(weights), plan);
  }
  for (const Expr& node : post_order(inner_parts)) {
    if (node.op() == Op::kLoad) of_fields[node.leaf().id].is_read = true;
  }
}

Workspace Etdrk4::Plan::workspace(const Stage& stage) const {
  FieldCount state;
  FieldCount in_modes{.complex = (needs_partial_sum ? 1 : 0) + (needs_complex_work ? 1 : 0)};
  for (const OfField& plan : of_fields) {
    state = state + FieldCount::of(plan.stored_complex);
    in_modes.complex += 1 + plan.kept_rates() + static_cast<int>(plan.stored.size());
  }
  const FieldCount restart = state + Remainders::count(state, cache.precision());
  // Each restart field has a twin in its FieldWork: `next` for the field, and `start` for its
  // remainder.
  const FieldCount all = 2 * restart + in_modes + operators.fields();
  return {all + StepControl::copies(stage) * restart, all, restart};
}

Etdrk4::Etdrk4(Domain& domain, const Stage& stage, const SemiDiscreteSystem& system)
    : domain_(domain),
      stage_(stage),
      plan_(domain, stage, system),
      axes_(axes_in(stage.grid.long_axes())) {
  if (axes_.empty()) axes_.push_back(0);
  if (plan_.needs_partial_sum) partial_sum_ = domain.make_field(kComplex);
  if (plan_.needs_complex_work) complex_work_ = domain.make_field(kComplex);
  for (int field = 0; field < std::ssize(plan_.of_fields); ++field)
    work_.push_back(make_work(field));
  plan_.cache.fill(domain);
}

Etdrk4::FieldWork Etdrk4::make_work(int field) {
  const Plan::OfField& plan = plan_.of_fields[field];
  FieldWork work{domain_.make_field(plan.stored_complex), domain_.make_field(kComplex),
                 domain_.make_fields(plan.kept_rates(), kComplex),
                 domain_.make_fields(static_cast<int>(plan.stored.size()), kComplex)};
  for (int phase = 0; phase < kPhases; ++phase) work.phases.push_back(prepare(field, phase));
  if (plan_.compensates) {
    work.start = domain_.make_field(plan.stored_complex);
    work.add_change.emplace(domain_, adding_change(plan.stored_complex));
  }
  KernelSpec filling{"etdrk4_weights"};
  for (const Value& weights : plan.stored)
    filling.outputs.push_back({kWeights[std::ssize(filling.outputs)], weights});
  work.fill_weights.emplace(domain_, filling);
  return work;
}

bool Etdrk4::scatters() const {
  for (const Plan::OfField& plan : plan_.of_fields) {
    for (const LinearSplit::Term& term : plan.rest) {
      for (const auto& [leaf, slope] : gradient(term.inner.re + term.inner.im)) {
        const bool is_state = kState.is_loaded_by(leaf) || kDerived.is_loaded_by(leaf);
        if (is_state && !slope.uses().uniform()) return true;
      }
    }
  }
  return false;
}

void Etdrk4::set_dt(double dt) {
  if (std::exchange(dt_, dt) == dt) return;
  for (FieldWork& work : work_)
    work.fill_weights.value().run({{kWeights, pointers(work.weights)}, {kDt, dt}});
}

void Etdrk4::transform(SpectralPipeline& pipeline, int field, int phase) const {
  const Plan::OfField& plan = plan_.of_fields[field];
  const double scale = 1 / static_cast<double>(stage_.grid.whole().points());
  const auto modes_of = [&](const Value& value) {
    pipeline.carry({value}, {transform_storage(plan)});
    for (const int axis : std::views::reverse(axes_)) pipeline.forward(axis);
    return Value::carried();
  };
  if (phase == 0) {
    pipeline.carry({modes_of(kState.as(plan.stored_complex)[field].value()) * scale}, {kModes})
        .store();
    return;
  }
  for (const LinearSplit::Term& term : plan.rest) {
    Value sum = modes_of(term.inner) * symbol_of(term.outer, stage_.grid);
    if (&term != &plan.rest.front()) sum = sum + kPartialSum.value();
    if (&term != &plan.rest.back()) {
      pipeline.carry({sum}, {kPartialSum}).store().end();
      continue;
    }
    pipeline.carry({sum * (scale * dealias_mask(stage_.grid))}, {kRates[phase - 1]});
    if (phase <= plan.kept_rates()) pipeline.store();
  }
}

SpectralPipeline Etdrk4::prepare(int field, int phase) const {
  const Plan::OfField& plan = plan_.of_fields[field];
  const bool is_last = phase == kPhases - 1;
  SpectralPipeline pipeline(domain_, "etdrk4", &plan_.cache);
  transform(pipeline, field, phase);
  if (is_last || plan.is_read) {
    const Expr kept = is_last ? 1 : dealias_mask(stage_.grid);
    pipeline.carry({stepped(plan, phase, Value::carried(), plan_.compensates) * kept},
                   {transform_storage(plan)});
    for (const int axis : axes_) pipeline.inverse(axis);
    if (!plan.complex) pipeline.carry({Value::carried().re}, {kNext.as(plan.stored_complex)});
    pipeline.store().end();
  } else if (phase == 0 || !plan.rest.empty()) {
    pipeline.end();
  }
  return pipeline;
}

void Etdrk4::advance(const FieldSet& u, const FieldSet& remainders, const Steps& steps,
                     Index count) {
  constexpr std::array<double, kPhases> kTimes{0, 0, 0.5, 0.5, 1};
  set_dt(steps.dt());
  const Bindings shared{{kState, u}, {kDerived, pointers(derived_)}, {kDt, dt_}};
  std::vector<Bindings> own;
  own.reserve(work_.size());
  for (FieldWork& work : work_) {
    own.push_back({shared,
                   {kNext, work.next},
                   {kComplexWork, complex_work_},
                   {kPartialSum, partial_sum_},
                   {kModes, work.modes},
                   {kRates, pointers(work.rates)},
                   {kWeights, pointers(work.weights)}});
  }
  for (Index step = 0; step < count; ++step) {
    for (int phase = 0; phase < kPhases; ++phase) {
      const Clock clock = steps.clock(static_cast<double>(step) + kTimes[phase]);
      if (phase > 0) derivatives_.run({shared, clock});
      for (std::size_t field = 0; field < u.size(); ++field)
        work_[field].phases[phase].run({own[field], clock});
      for (std::size_t field = 0; field < u.size(); ++field) {
        std::swap(*u[field], work_[field].next);
        if (phase == 0 && plan_.compensates) std::swap(work_[field].start, work_[field].next);
      }
    }
    for (std::size_t field = 0; field < remainders.size(); ++field)
      work_[field].add_change.value().run(
          {{kState, u[field]}, {kStart, work_[field].start}, {kRemainder, remainders[field]}});
  }
}

}  // namespace quench

#include "solvers/integrators/etdrk4.hpp"

#include <algorithm>
#include <ranges>

#include "solvers/integrators/compensated_sum.hpp"

namespace quench {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

// A field's passes find all the fields in the first slots, and its own arrays here. N(v), N(a) and
// N(b) follow the modes, and the weights follow those.
enum OwnSlot : std::uint8_t { kTarget = 240, kPartialSum, kModes, kFirstRate };
constexpr int kKeptRates = 3;

enum Weight : std::uint8_t { kHalfStep, kHalfGain, kOfFirst, kOfMiddle, kOfLast };

// phi_0 = exp z and phi_{n+1} = (phi_n - 1/n!) / z, which would cancel near 0.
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

Expr dealias_mask(const Grid& grid) {
  Expr inner = 1;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (grid.points[axis] == 1) continue;
    inner = inner * less(3 * abs(Value(grid.waves(axis))), static_cast<double>(grid.points[axis]));
  }
  return inner;
}

// Those that vary go into arrays, two to one if they are real.
void store_weights(std::vector<Value> weights, Etdrk4::Plan::OfField& plan) {
  const int first_slot = kModes + plan.arrays();
  bool has_room = false;
  for (Value& weight : weights) {
    if (weight.uses().uniform()) continue;
    if (!has_room || weight.complex) plan.stored.push_back(weight);
    const Value array = Value::load(first_slot + static_cast<int>(plan.stored.size()) - 1, {});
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

// The modes after that phase. With `gives_change`, the last phase gives only what the step adds, by
// a last weight that is E^2 - 1.
Value stepped(const Etdrk4::Plan::OfField& plan, int phase, const Value& carried,
              bool gives_change) {
  if (phase == 0) return carried;
  const Value v = Value::load(kModes, {});
  const Value& half = plan.weights[kHalfStep];
  const Value linear = phase == 4 && gives_change ? plan.weights.back() * v : half * (half * v);
  if (plan.rest.empty()) return phase < 3 ? half * v : linear;
  const auto rate = [](int stage) { return Value::load(kFirstRate + stage, {}); };
  const Value& gain = plan.weights[kHalfGain];
  if (phase < 3) return half * v + gain * carried;
  if (phase == 3) return half * (half * v + gain * rate(0)) + gain * (2.0 * carried - rate(0));
  return linear + plan.weights[kOfFirst] * rate(0) + plan.weights[kOfMiddle] * (rate(1) + rate(2)) +
         plan.weights[kOfLast] * carried;
}

// u = start + (change + remainder), where u holds the change.
PointwiseSpec adding_change(const Domain& domain) {
  enum Slot : std::uint8_t { kField, kStart, kRemainder };
  const auto [sum, remainder] =
      compensated_sum(domain.field(kStart), domain.field(kField) + domain.field(kRemainder));
  PointwiseSpec spec = domain.pointwise();
  spec.outputs = {{kField, sum}, {kRemainder, remainder}};
  return spec;
}

}  // namespace

std::vector<Value> etdrk4_weights(const Value& z, double dt) {
  const std::array<Value, 4> half = phi_functions(z / 2.0);
  const std::array<Value, 4> phi = phi_functions(z);
  return {half[0], half[1] * (dt / 2), (phi[1] - 3.0 * phi[2] + 4.0 * phi[3]) * dt,
          (phi[2] - 2.0 * phi[3]) * (2 * dt), (4.0 * phi[3] - phi[2]) * dt};
}

int Etdrk4::Plan::OfField::arrays() const {
  return 1 + (rest.empty() ? 0 : kKeptRates) + static_cast<int>(stored.size());
}

Etdrk4::Plan::Plan(const Stage& stage, std::span<const Value> rates, const Decomposition& split,
                   Precision precision)
    : cache(stage.grid, split, precision),
      operators(stage.grid, stage.boundaries),
      compensates(is_compensated(precision)) {
  std::vector<Expr> inner_parts;
  for (const Value& rate : rates) {
    const LinearSplit parts(rate, static_cast<int>(of_fields.size()));
    OfField& plan = of_fields.emplace_back(OfField{rate.complex, parts.rest});
    bool is_coupled = false;
    for (auto& [outer, inner] : plan.rest) {
      inner_parts.insert(inner_parts.end(), {inner.re, inner.im});
      is_coupled |= inner.uses().data;
      inner = cache.cached(inner.each_part(operators));
    }
    const Value z = symbol_of(parts.linear, stage.grid) * stage.dt();
    std::vector<Value> weights = etdrk4_weights(z, stage.dt());
    if (plan.rest.empty()) weights.resize(1);
    // An outer mode that grew would never feel the terms that should stop it.
    const Expr is_dropped = is_coupled ? less(0, z.re) * (1 - dealias_mask(stage.grid)) : 0;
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

int Etdrk4::Plan::fields() const {
  const auto has_sum = [](const OfField& plan) { return plan.rest.size() > 1; };
  int count = operators.fields() + (std::ranges::any_of(of_fields, has_sum) ? 1 : 0);
  for (const OfField& plan : of_fields) count += (compensates ? 2 : 1) + plan.arrays();
  return count;
}

Etdrk4::Etdrk4(Domain& domain, const Stage& stage, std::span<const Value> rates)
    : domain_(domain),
      stage_(stage),
      plan_(stage, rates, domain.split(), domain.precision()),
      derivatives_(plan_.operators.prepare(domain)),
      others_(domain.make_fields(static_cast<int>(rates.size()) + plan_.operators.fields())) {
  // x comes last, so that the sweep with the most arrays reads them in order.
  for (int axis = kAxes - 1; axis >= 0; --axis) {
    if (stage.grid.points[axis] > 1) axes_.push_back(axis);
  }
  if (axes_.empty()) axes_.push_back(0);
  for (int field = 0; const Plan::OfField& plan : plan_.of_fields) {
    Track& track = tracks_.emplace_back(Track{domain.make_fields(plan.arrays()), {}});
    for (int phase = 0; phase < kPhases; ++phase) track.phases.push_back(prepare(field, phase));
    ++field;
    if (plan.rest.size() > 1 && !partial_sum_.memory) partial_sum_ = domain.make_field();
    PointwiseSpec filling = domain.pointwise();
    int slot = plan.arrays() - static_cast<int>(plan.stored.size());
    for (const Value& weights : plan.stored) filling.outputs.push_back({slot++, weights});
    if (!plan.stored.empty()) GridKernel(domain, filling).run(pointers(track.arrays));
  }
  plan_.cache.fill(domain);
  if (!plan_.compensates) return;
  starts_ = domain.make_fields(static_cast<int>(rates.size()));
  add_change_.emplace(domain, adding_change(domain));
}

void Etdrk4::transform(SpectralPipeline& pipeline, int field, int phase) const {
  const double scale = 1 / static_cast<double>(stage_.grid.whole().points());
  const auto modes_of = [&](const Value& value) {
    pipeline.carry({value}, {kTarget});
    for (const int axis : axes_) pipeline.forward(axis);
    return Value::carried();
  };
  if (phase == 0) {
    pipeline.carry({modes_of(domain_.field(field)) * scale}, {kModes}).store();
    return;
  }
  const std::vector<LinearSplit::Term>& rest = plan_.of_fields[field].rest;
  for (const LinearSplit::Term& term : rest) {
    Value sum = modes_of(term.inner) * symbol_of(term.outer, stage_.grid);
    if (&term != &rest.front()) sum = sum + domain_.field(kPartialSum);
    if (&term != &rest.back()) {
      pipeline.carry({sum}, {kPartialSum}).store().end();
      continue;
    }
    pipeline.carry({sum * (scale * dealias_mask(stage_.grid))}, {kFirstRate + phase - 1});
    if (phase <= kKeptRates) pipeline.store();
  }
}

SpectralPipeline Etdrk4::prepare(int field, int phase) const {
  const Plan::OfField& plan = plan_.of_fields[field];
  const bool is_last = phase == kPhases - 1;
  SpectralPipeline pipeline(domain_, &plan_.cache);
  transform(pipeline, field, phase);
  if (is_last || plan.is_read) {
    const Expr kept = is_last ? 1 : dealias_mask(stage_.grid);
    pipeline.carry({stepped(plan, phase, Value::carried(), plan_.compensates) * kept}, {kTarget});
    for (const int axis : std::views::reverse(axes_)) pipeline.inverse(axis);
    if (!plan.complex) pipeline.assign({Value::carried().re});
    pipeline.store().end();
  } else if (phase == 0 || !plan.rest.empty()) {
    pipeline.end();
  }
  return pipeline;
}

void Etdrk4::advance(std::span<Field* const> u, std::span<Field* const> remainders, Index first,
                     Index end) {
  constexpr std::array<double, kPhases> kTimes{0, 0, 0.5, 0.5, 1};
  std::vector<Field*> slots(u.begin(), u.end());
  slots.resize(kFirstDerivedSlot);
  for (Field& derived : std::span(others_).subspan(u.size())) slots.push_back(&derived);
  slots[kPartialSum] = &partial_sum_;
  for (Index step = first; step < end; ++step) {
    for (int phase = 0; phase < kPhases; ++phase) {
      const Clock clock = stage_.clock_at(static_cast<double>(step) + kTimes[phase]);
      for (GridKernel& kernel : derivatives_) {
        if (phase > 0) kernel.run(slots, clock);
      }
      for (std::size_t field = 0; field < u.size(); ++field) {
        slots[kTarget] = &others_[field];
        std::ranges::copy(pointers(tracks_[field].arrays), slots.begin() + kModes);
        tracks_[field].phases[phase].run(slots, clock);
      }
      for (std::size_t field = 0; field < u.size(); ++field) std::swap(*u[field], others_[field]);
      if (phase == 0) std::ranges::swap_ranges(starts_, others_);
    }
    for (std::size_t field = 0; field < starts_.size(); ++field)
      add_change_.value().run({u[field], &starts_[field], remainders[field]});
  }
}

}  // namespace quench

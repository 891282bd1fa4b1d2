#include "solvers/integrators/rk4.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "kernels/formula/neighbours.hpp"
#include "solvers/integrators/step_control.hpp"
#include "solvers/operators/spectral_tail.hpp"
#include "solvers/stage/white_noise.hpp"

namespace quench {

namespace {

constexpr int kStages = Rk4::kStages;

// The time of each stage, as a fraction of the step. It is also the weight of the last rate in that
// stage's values.
constexpr std::array<double, kStages> kStageTimes{0, 0.5, 0.5, 1};

constexpr std::array<double, kStages> kRateWeights{1. / 6, 1. / 3, 1. / 3, 1. / 6};
// The families of u, a, b and c. In single precision the last holds the remainders instead.
constexpr std::array kSets{kState, ArrayArg::field("a", kReal), ArrayArg::field("b", kReal),
                           ArrayArg::field("c", kReal)};
constexpr int kSetOfRemainders = kSets.size() - 1;

// The fields at one stage: their parts at the point, as loads or temporaries.
using StageValues = std::vector<Value>;

// The rates at a stage with these values. Adds their temporaries to `spec`. Clock 0 is left to the
// ghosts, so stage s has clock 1 + s.
StageValues rates_at(const DiscretizedFormulas& rates, const StageValues& values, int stage,
                     StencilKernelSpec& spec) {
  const auto first_temporary = static_cast<int>(spec.temporaries.size());
  Rewriter move([&](const Expr& node) -> std::optional<Expr> {
    const formula::Leaf& leaf = node.leaf();
    if (node.op() == Op::kTemporary)
      return Expr::temporary(first_temporary + static_cast<int>(leaf.id), leaf.offset);
    if (node.op() == Op::kScalar) return on_clock(node, 1 + stage);
    if (!kState.is_loaded_by(node)) return std::nullopt;
    return shifted(leaf.re_or_im == 0 ? values[leaf.id].re : values[leaf.id].im, leaf.offset);
  });
  for (const Expr& temporary : rates.temporaries) spec.add_temporary(move(temporary));
  StageValues moved;
  for (const Value& rate : rates.values) moved.push_back(rate.each_part(move));
  return moved;
}

// The real or imaginary part of a field at the next stage, or after the step.
Expr next_value(std::span<const StageValues> stages, int field, Expr Value::* part,
                const Expr& rate) {
  const auto at = [&](int stage) { return stages[stage][field].*part; };
  const Expr u = at(0);
  if (stages.size() < kStages) return fma(kStageTimes[stages.size()] * kDt, rate, u);
  const Expr changes = fma(2, at(2) - u, (at(1) - u) + (at(3) - u));
  return u + fma(kDt / 6, rate, changes * (1. / 3));
}

Value temporary_if(bool is_needed, const Value& value, StencilKernelSpec& spec) {
  if (!is_needed) return value;
  return value.each_part([&](const Expr& part) { return spec.add_temporary(part); });
}

CoefficientCache cache_for(const Mesh& mesh) {
  CoefficientCache cache(mesh);
  cache.cache_only_costly_lines();
  return cache;
}

DiscretizedFormulas deterministic_rates(const SemiDiscreteSystem& system, const Grid& grid,
                                        Integrals& integrals, CoefficientCache& cache) {
  std::vector<Value> rates;
  rates.reserve(system.rates.size());
  for (const Value& rate : system.rates) rates.push_back(without_noise(rate).each_part(integrals));
  return on_stencil(rates, grid, system.scheme, cache);
}

}  // namespace

std::string Rk4::describe(int order) {
  return fmt::format("RK4 on differences of order {}", order);
}

Workspace Rk4::workspace(const Stage& stage, FieldCount state, Precision precision) {
  const FieldCount lasting = state + Remainders::count(state, precision);
  const int sets = static_cast<int>(kSets.size()) + (stage.has_white_noise ? 1 : 0);
  return {.peak = sets * state + StepControl::copies(stage) * lasting,
          .with_state = lasting,
          .restart = lasting};
}

Index3 Rk4::halo(const Grid& grid, const SemiDiscreteSystem& system) {
  constexpr int kDeepest = 8;
  constexpr Index kFewestPoints = 128;  // so that the deeper halo leaves no rank idle
  const BoundaryConditions& conditions = system.scheme.conditions;
  int depth = reach_on_stencil(system.rates, grid, system.scheme);
  const bool is_wide_and_flat =
      std::min(grid.points[0], grid.points[1]) >= kFewestPoints && grid.points[2] == 1;
  if (is_wide_and_flat && !conditions.has_walls(grid)) {
    for (int stages = 2; stages <= kStages && 2 * depth <= kDeepest; stages *= 2) depth *= 2;
  }
  if (depth > 0) depth = std::max(depth, DifferenceTail::reach(system.scheme.order));
  return conditions.halo(grid, depth);
}

Index Rk4::cache_bytes(const Mesh& mesh, const SemiDiscreteSystem& system) {
  CoefficientCache cache = cache_for(mesh);
  Integrals integrals(mesh.grid());
  deterministic_rates(system, mesh.grid(), integrals, cache);
  return cache.bytes();
}

Rk4::Rk4(Domain& domain, const SemiDiscreteSystem& system, HaloExchange& halos,
         int max_fused_stages, StageScalars stage_scalars)
    : domain_(domain),
      fields_(static_cast<int>(system.rates.size())),
      ghosts_(system.ghosts()),
      stage_scalars_(std::move(stage_scalars)),
      cache_(cache_for(domain)),
      integrals_(domain.grid()),
      rates_(deterministic_rates(system, domain.grid(), integrals_, cache_)) {
  integrals_.prepare(
      sums_by_differences(domain, system.scheme.of_other_formulas(), system.complex, halos));
  if (std::ranges::any_of(system.rates,
                          [](const Value& rate) { return rate.uses().white_noise; })) {
    noise_.emplace(domain, system.rates, system.scheme.of_other_formulas(), system.complex, halos);
    for (int field = 0; field < fields_; ++field)
      rates_.values[field] = rates_.values[field] + noise_->forcing(field);
  }
  auto count = static_cast<int>(std::bit_floor<unsigned>(std::min(max_fused_stages, kStages)));
  while (count > 1 && !can_fuse(count)) count /= 2;
  for (int first = 0; first < kStages; first += count)
    kernels_.emplace_back(domain, kernel_of(first, count), halos, &ghosts_);
  cache_.fill(domain);
}

// Stages are not fused between walls, where a later stage's ghosts would need values that are not
// in memory.
bool Rk4::can_fuse(int count) const {
  if (stage_scalars_ || integrals_.varies() || ghosts_.conditions.has_walls(domain_.grid()))
    return false;
  const StencilKernelSpec spec = kernel_of(kStages - count, count);
  const Index3 needed = ghosts_.conditions.halo(domain_.grid(), reach_of(spec));
  return std::ranges::equal(needed, domain_.split().halo(), std::less_equal{}) &&
         StencilKernel::gains_by_fusing(domain_, spec);
}

ArrayArg Rk4::array(int set, int field) const {
  return kSets.at(set).as(ghosts_.complex[field])[field];
}

std::vector<Value> Rk4::loads(int set) const {
  StageValues values;
  for (int field = 0; field < fields_; ++field) values.push_back(array(set, field).value());
  return values;
}

// The stages in terms of their values; see the equations in the header.
void Rk4::add_steps(int first, int count, StencilKernelSpec& spec) const {
  std::vector<StageValues> stages;
  for (int stage = 0; stage <= first; ++stage) stages.push_back(loads(stage));
  const int end = first + count;
  for (int stage = first; stage < end; ++stage) {
    const StageValues slopes = rates_at(rates_, stages.back(), stage, spec);
    StageValues next;
    for (int field = 0; field < fields_; ++field) {
      const Value& rate = slopes[field];
      Value value(next_value(stages, field, &Value::re, rate.re),
                  next_value(stages, field, &Value::im, rate.im));
      value.complex = rate.complex;
      next.push_back(temporary_if(stage + 1 < end, value, spec));
    }
    stages.push_back(std::move(next));
  }
  for (int stage = end == kStages ? kStages : first + 1; stage <= end; ++stage) {
    const int set = stage < kStages ? stage : set_of_result(count);
    for (int field = 0; field < fields_; ++field)
      spec.map.outputs.push_back({array(set, field), stages[stage][field]});
  }
}

// The stages in single precision: increment += dt weight f, and at the end u += increment, as a
// compensated sum.
void Rk4::add_compensated_steps(int first, int count, StencilKernelSpec& spec) const {
  const StageValues u = loads(0);
  StageValues values = loads(set_of_stage(first));
  StageValues increments = loads(kSetOfRemainders);
  const int end = first + count;
  for (int stage = first; stage < end; ++stage) {
    const StageValues slopes = rates_at(rates_, values, stage, spec);
    for (int field = 0; field < fields_; ++field) {
      // Two outputs use each rate, and the outputs of a fused kernel share only its temporaries.
      const Value rate = temporary_if(count > 1, slopes[field], spec);
      const auto moved = [&](const Value& from, double steps) {
        const Expr time = steps * kDt;
        const Expr re = fma(time, rate.re, from.re);
        return rate.complex ? Value(re, fma(time, rate.im, from.im)) : re;
      };
      increments[field] = moved(increments[field], kRateWeights[stage]);
      if (stage + 1 < kStages) {
        values[field] =
            temporary_if(stage + 1 < end, moved(u[field], kStageTimes[stage + 1]), spec);
        continue;
      }
      const auto [sum, remainder] =
          compensated_sum(rate.complex ? u[field] : u[field].re, increments[field]);
      values[field] = sum;
      increments[field] = remainder;
    }
  }
  const int set = end < kStages ? set_of_stage(end) : set_of_result(count);
  for (int field = 0; field < fields_; ++field) {
    spec.map.outputs.push_back({array(set, field), values[field]});
    spec.map.outputs.push_back({array(kSetOfRemainders, field), increments[field]});
  }
}

StencilKernelSpec Rk4::kernel_of(int first, int count) const {
  // A compensated step moves half as many arrays again, so fusing saves more.
  const int affordable_of_part_and_stage = compensates_ ? 100 : 70;
  StencilKernelSpec spec{{.name = fmt::format("rk4_stages_{}_to_{}", first + 1, first + count),
                          .arithmetic = domain_.precision(),
                          .cache = &cache_}};
  if (compensates_) {
    add_compensated_steps(first, count, spec);
  } else {
    add_steps(first, count, spec);
  }
  const int parts = fields_ + static_cast<int>(std::ranges::count(ghosts_.complex, true));
  spec.affordable_cost = affordable_of_part_and_stage * parts * (count > 1 ? count : 0);
  spec.points = domain_.grid().whole().points() / domain_.ranks().size();
  return spec;
}

void Rk4::advance(const FieldSet& u, const FieldSet& remainders, const Steps& steps, Index count) {
  const auto together = static_cast<int>(kStages / kernels_.size());
  std::array<std::vector<Field>, kSets.size()> taken;
  std::array<FieldSet, kSets.size()> sets{u, {}, {}, remainders};
  Bindings arrays(kDt, steps.dt());
  for (std::size_t set = 0; set < sets.size(); ++set) {
    if (sets[set].empty()) sets[set] = pointers(taken[set] = domain_.make_fields_like(u));
    arrays.add({kSets[set], sets[set]});
  }
  std::vector<Field> forcings;
  if (noise_) forcings = domain_.make_fields_like(u);
  for (Index step = 0; step < count; ++step) {
    const Bindings noise =
        noise_ ? noise_->draw(u, pointers(forcings), steps.after(step)) : Bindings();
    const auto clock_of = [&](int stage) {
      return steps.clock(static_cast<double>(step) + kStageTimes[stage]);
    };
    for (int stage = 0; stage < kStages; stage += together) {
      const FieldSet& values = sets[set_of_stage(stage)];
      Bindings bindings{arrays, noise, clock_of(stage)};
      for (int fused = stage; fused < stage + together; ++fused)
        bindings.add({clock_of(fused), 1 + fused});
      if (stage_scalars_) bindings.add(stage_scalars_(values, clock_of(stage)));
      if (!integrals_.empty()) bindings.add(integrals_.run({{kState, values}, clock_of(stage)}));
      kernels_[stage / together].run(bindings);
    }
    for (int field = 0; field < fields_ && together > 1; ++field)
      std::swap(*u[field], *sets[set_of_result(together)][field]);
  }
}

}  // namespace quench

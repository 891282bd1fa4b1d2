#include "solvers/integrators/rk4.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "solvers/integrators/compensated_sum.hpp"

namespace quench {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

constexpr int kStages = Rk4::kStages;

// In steps: when each stage's rate is taken. The next stage lies as far from u.
constexpr std::array<double, kStages> kStageTimes{0, 0.5, 0.5, 1};

constexpr std::array<double, kStages> kRateWeights{1. / 6, 1. / 3, 1. / 3, 1. / 6};
constexpr int kSetOfRemainders = Rk4::kArraysOfField - 1;
// A pass has the clock of its first stage, for the ghosts; then each stage's; then the steering.
constexpr int kFirstSteered = kClockScalars * (1 + kStages);

// Of the fields: their parts at the point, as loads or interims.
using StageValues = std::vector<Value>;

// A stage's rates, from those of the fields in the first slots. Adds their interims to `spec`.
StageValues rates_at(const DiscretizedFormulas& rates, const StageValues& values, int stage,
                     StencilSpec& spec) {
  const auto first_temporary = static_cast<int>(spec.temporaries.size());
  formula::Rewriter move([&](const Expr& node) -> std::optional<Expr> {
    const formula::Leaf& leaf = node.leaf();
    const auto id = static_cast<int>(leaf.id);
    if (node.op() == Op::kTemporary) return Expr::temporary(first_temporary + id, leaf.offset);
    if (node.op() == Op::kScalar)
      return Expr::scalar(id + kClockScalars * (id < kClockScalars ? 1 + stage : kStages));
    if (node.op() != Op::kLoad || id >= kFieldSlots) return std::nullopt;
    const Expr& value = leaf.re_or_im == 0 ? values[id].re : values[id].im;
    const auto source = static_cast<int>(value.leaf().id);
    return value.op() == Op::kTemporary ? Expr::temporary(source, leaf.offset)
                                        : Expr::load(source, leaf.re_or_im, kAllAxes, leaf.offset);
  });
  for (const Expr& temporary : rates.temporaries) spec.add_temporary(move(temporary));
  StageValues moved;
  for (const Value& rate : rates.values) moved.push_back(rate.each_part(move));
  return moved;
}

// One part of a field at the next stage.
Expr next_value(std::span<const StageValues> stages, int field, Expr Value::* part,
                const Expr& rate, double dt) {
  const auto at = [&](int stage) { return stages[stage][field].*part; };
  const Expr u = at(0);
  if (stages.size() < kStages) return fma(kStageTimes[stages.size()] * dt, rate, u);
  const Expr changes = fma(2, at(2) - u, (at(1) - u) + (at(3) - u));
  return u + fma(dt / 6, rate, changes * (1. / 3));
}

CoefficientCache cache_for(const Grid& grid, const Decomposition& split, Precision precision) {
  CoefficientCache cache(grid, split, precision);
  cache.cache_only_costly_lines();
  return cache;
}

}  // namespace

std::string Rk4::describe(int order) {
  return fmt::format("RK4 on differences of order {}", order);
}

Index3 Rk4::halo(const Grid& grid, const SemiDiscreteSystem& system) {
  constexpr int kDeepest = 8;
  constexpr Index kFewestPoints = 128;  // so that the deeper halo leaves no rank idle
  const BoundaryConditions& conditions = system.scheme.conditions;
  int depth = DiscretizedFormulas::reach_of(system.rates, grid, system.scheme);
  const bool is_wide_and_flat =
      std::min(grid.points[0], grid.points[1]) >= kFewestPoints && grid.points[2] == 1;
  if (is_wide_and_flat && !conditions.has_walls(grid)) {
    for (int stages = 2; stages <= kStages && 2 * depth <= kDeepest; stages *= 2) depth *= 2;
  }
  return conditions.halo(grid, depth);
}

Index Rk4::table_bytes(const Grid& grid, const SemiDiscreteSystem& system,
                       const Decomposition& split, Precision precision) {
  CoefficientCache cache = cache_for(grid, split, precision);
  const DiscretizedFormulas rates(system.rates, grid, system.scheme, cache);
  return cache.bytes();
}

Rk4::Rk4(Domain& domain, const Stage& stage, const SemiDiscreteSystem& system, int max_fused_stages,
         StageScalars stage_scalars)
    : domain_(domain),
      stage_(stage),
      fields_(static_cast<int>(system.rates.size())),
      conditions_(system.scheme.conditions),
      stage_scalars_(std::move(stage_scalars)),
      cache_(cache_for(domain.grid(), domain.split(), domain.precision())),
      halos_(domain, periodic_axes(conditions_.boundaries), domain.field_type()) {
  const DiscretizedFormulas rates(system.rates, domain.grid(), system.scheme, cache_);
  int count = max_fused_stages;
  while (count > 1 && !can_fuse(rates, count)) count /= 2;
  for (int first = 0; first < kStages; first += count)
    kernels_.emplace_back(domain, kernel_of(rates, first, count), halos_, cache_, &conditions_);
  cache_.fill(domain);
}

// A stage's ghosts beyond a wall would have to be made from values that are not yet in memory.
bool Rk4::can_fuse(const DiscretizedFormulas& rates, int count) const {
  if (stage_scalars_ || conditions_.has_walls(domain_.grid())) return false;
  StencilSpec spec = kernel_of(rates, kStages - count, count);
  cache_.declare(spec.map.arrays);
  const Index3 needed = conditions_.halo(domain_.grid(), spec.reach());
  return std::ranges::equal(needed, domain_.split().halo(), std::less_equal{}) &&
         domain_.backend().can_tile(spec);
}

std::vector<Value> Rk4::loads(int set) const {
  StageValues values;
  for (int field = 0; field < fields_; ++field)
    values.push_back(domain_.field(set * fields_ + field));
  return values;
}

// A sum of rates needs only the latest stage, so the last takes the place of the second.
int Rk4::set_of_stage(int stage) const {
  return is_compensated(domain_.precision()) && stage == kSetOfRemainders ? 1 : stage;
}

// The result replaces u, unless the pass reads u's neighbours.
int Rk4::set_of_result(int count) const { return count == 1 ? 0 : set_of_stage(kStages - 1); }

void Rk4::add_steps(const DiscretizedFormulas& rates, int first, int count,
                    StencilSpec& spec) const {
  std::vector<StageValues> stages;
  for (int stage = 0; stage <= first; ++stage) stages.push_back(loads(stage));
  const int end = first + count;
  for (int stage = first; stage < end; ++stage) {
    const StageValues slopes = rates_at(rates, stages.back(), stage, spec);
    const auto keep = [&](const Expr& part) {
      return stage + 1 < end ? spec.add_temporary(part) : part;
    };
    StageValues next;
    for (int field = 0; field < fields_; ++field) {
      const Value& rate = slopes[field];
      Value value(next_value(stages, field, &Value::re, rate.re, stage_.dt()),
                  next_value(stages, field, &Value::im, rate.im, stage_.dt()));
      value.complex = rate.complex;
      next.push_back(value.each_part(keep));
    }
    stages.push_back(std::move(next));
  }
  for (int stage = end == kStages ? kStages : first + 1; stage <= end; ++stage) {
    const int set = stage < kStages ? stage : set_of_result(count);
    for (int field = 0; field < fields_; ++field)
      spec.map.outputs.push_back({set * fields_ + field, stages[stage][field]});
  }
}

void Rk4::add_compensated_steps(const DiscretizedFormulas& rates, int first, int count,
                                StencilSpec& spec) const {
  const StageValues u = loads(0);
  StageValues values = loads(set_of_stage(first));
  StageValues increments = loads(kSetOfRemainders);
  const int end = first + count;
  for (int stage = first; stage < end; ++stage) {
    const StageValues slopes = rates_at(rates, values, stage, spec);
    const auto keep = [&](const Expr& part) {
      return stage + 1 < end ? spec.add_temporary(part) : part;
    };
    // Two outputs use each rate, and those of a fused pass share no work.
    const auto share = [&](const Expr& part) {
      return count > 1 ? spec.add_temporary(part) : part;
    };
    for (int field = 0; field < fields_; ++field) {
      const Value rate = slopes[field].each_part(share);
      const auto moved = [&](const Value& from, double steps) {
        const double time = steps * stage_.dt();
        const Expr re = fma(time, rate.re, from.re);
        return rate.complex ? Value(re, fma(time, rate.im, from.im)) : re;
      };
      increments[field] = moved(increments[field], kRateWeights[stage]);
      if (stage + 1 < kStages) {
        values[field] = moved(u[field], kStageTimes[stage + 1]).each_part(keep);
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
    spec.map.outputs.push_back({set * fields_ + field, values[field]});
    spec.map.outputs.push_back({kSetOfRemainders * fields_ + field, increments[field]});
  }
}

StencilSpec Rk4::kernel_of(const DiscretizedFormulas& rates, int first, int count) const {
  // A compensated step moves half as many arrays again, so fusing saves more.
  const int affordable_of_part_and_stage = is_compensated(domain_.precision()) ? 100 : 70;
  StencilSpec spec{domain_.pointwise(domain_.precision())};
  if (is_compensated(domain_.precision())) {
    add_compensated_steps(rates, first, count, spec);
  } else {
    add_steps(rates, first, count, spec);
  }
  const int parts = fields_ * (domain_.field_type().complex ? 2 : 1);
  spec.affordable_cost = affordable_of_part_and_stage * parts * (count > 1 ? count : 0);
  spec.grid = domain_.grid().points;
  spec.points = domain_.grid().whole().points() / domain_.ranks().size();
  return spec;
}

void Rk4::advance(std::span<Field* const> u, std::span<Field* const> remainders, Index first,
                  Index end) {
  const auto count = static_cast<int>(kStages / kernels_.size());
  std::vector<Field> others =
      domain_.make_fields((kArraysOfField - 1) * fields_ - static_cast<int>(remainders.size()));
  std::vector<Field*> slots(u.begin(), u.end());
  std::ranges::copy(pointers(others), std::back_inserter(slots));
  std::ranges::copy(remainders, std::back_inserter(slots));
  const auto set = [&](int number) {
    return std::span(slots).subspan(static_cast<std::size_t>(number) * fields_, fields_);
  };
  for (Field* field : u) field->fresh_halo = 0;  // an earlier stage's walls may differ
  std::vector<double> scalars(kFirstSteered);
  for (Index step = first; step < end; ++step) {
    std::array<Clock, kStages> clocks{};
    for (int stage = 0; stage < kStages; ++stage) {
      clocks[stage] = stage_.clock_at(static_cast<double>(step) + kStageTimes[stage]);
      std::ranges::copy(clocks[stage], scalars.begin() + Index{kClockScalars} * (1 + stage));
    }
    for (int stage = 0; stage < kStages; stage += count) {
      std::ranges::copy(clocks[stage], scalars.begin());
      if (stage_scalars_) {
        scalars.resize(kFirstSteered);
        std::ranges::copy(stage_scalars_(set(set_of_stage(stage)), clocks[stage]),
                          std::back_inserter(scalars));
      }
      kernels_[stage / count].run(slots, scalars);
    }
    for (int field = 0; field < fields_ && count > 1; ++field)
      std::swap(*u[field], *set(set_of_result(count))[field]);
  }
}

}  // namespace quench

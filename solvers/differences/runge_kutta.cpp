#include "solvers/differences/runge_kutta.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "solvers/compensated_sum.hpp"

namespace quench {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

constexpr int kStages = RungeKutta::kStages;

// In steps: when each stage's rate is taken. The next stage lies as far from u.
constexpr std::array<double, kStages> kStageTimes{0, 0.5, 0.5, 1};

constexpr std::array<double, kStages> kRateWeights{1. / 6, 1. / 3, 1. / 3, 1. / 6};
constexpr int kSetOfRemainders = RungeKutta::kArraysOfField - 1;
// A pass has the clock of its first stage, for the ghosts; then each stage's; then the steering.
constexpr int kFirstSteered = kClockScalars * (1 + kStages);

// Of the fields: their parts at the point, as loads or interims.
using StageValues = std::vector<Value>;

// A stage's rates, from those of the fields in the first slots. Adds their interims to `spec`.
StageValues rates_at(const Differenced& rates, const StageValues& values, int stage,
                     StencilSpec& spec) {
  const auto first_interim = static_cast<int>(spec.interims.size());
  formula::Rewriter move([&](const Expr& node) -> std::optional<Expr> {
    const formula::Leaf& leaf = node.leaf();
    const auto id = static_cast<int>(leaf.id);
    if (node.op() == Op::kInterim) return Expr::interim(first_interim + id, leaf.offset);
    if (node.op() == Op::kScalar)
      return Expr::scalar(id + kClockScalars * (id < kClockScalars ? 1 + stage : kStages));
    if (node.op() != Op::kLoad || id >= kFieldSlots) return std::nullopt;
    const Expr& value = leaf.part == 0 ? values[id].re : values[id].im;
    const auto source = static_cast<int>(value.leaf().id);
    return value.op() == Op::kInterim ? Expr::interim(source, leaf.offset)
                                      : Expr::load(source, leaf.part, kAllAxes, leaf.offset);
  });
  for (const Expr& interim : rates.interims) spec.keep(move(interim));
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

Tables tables_for(const Grid& grid, const Decomposition& split, Precision precision) {
  Tables tables(grid, split, precision);
  tables.tabulate_only_costly_lines();
  return tables;
}

}  // namespace

std::string RungeKutta::describe(int order) {
  return fmt::format("RK4 on differences of order {}", order);
}

Index3 RungeKutta::halo(const Grid& grid, const System& system) {
  constexpr int kDeepest = 8;
  constexpr Index kFewestPoints = 128;  // so that the deeper halo leaves no rank idle
  const Borders& borders = system.scheme.borders;
  int depth = Differenced::reach_of(system.rates, grid, system.scheme);
  const bool is_wide_and_flat =
      std::min(grid.points[0], grid.points[1]) >= kFewestPoints && grid.points[2] == 1;
  if (is_wide_and_flat && !borders.has_walls(grid)) {
    for (int stages = 2; stages <= kStages && 2 * depth <= kDeepest; stages *= 2) depth *= 2;
  }
  return borders.halo(grid, depth);
}

Index RungeKutta::table_bytes(const Grid& grid, const System& system, const Decomposition& split,
                              Precision precision) {
  Tables tables = tables_for(grid, split, precision);
  const Differenced rates(system.rates, grid, system.scheme, tables);
  return tables.bytes();
}

RungeKutta::RungeKutta(Domain& domain, const Stage& stage, const System& system,
                       int most_stages_in_pass, Steering steering)
    : domain_(domain),
      stage_(stage),
      fields_(static_cast<int>(system.rates.size())),
      borders_(system.scheme.borders),
      steering_(std::move(steering)),
      tables_(tables_for(domain.grid(), domain.split(), domain.precision())),
      halos_(domain, periodic_axes(borders_.boundaries), domain.field_type()) {
  const Differenced rates(system.rates, domain.grid(), system.scheme, tables_);
  int count = most_stages_in_pass;
  while (count > 1 && !can_fuse(rates, count)) count /= 2;
  for (int first = 0; first < kStages; first += count)
    passes_.emplace_back(domain, pass_of(rates, first, count), halos_, tables_, &borders_);
  tables_.fill(domain);
}

// A stage's ghosts beyond a wall would have to be made from values that are not yet in memory.
bool RungeKutta::can_fuse(const Differenced& rates, int count) const {
  if (steering_ || borders_.has_walls(domain_.grid())) return false;
  StencilSpec spec = pass_of(rates, kStages - count, count);
  tables_.declare(spec.map.arrays);
  const Index3 needed = borders_.halo(domain_.grid(), spec.reach());
  return std::ranges::equal(needed, domain_.split().halo(), std::less_equal{}) &&
         domain_.backend().can_tile(spec);
}

std::vector<Value> RungeKutta::loads(int set) const {
  StageValues values;
  for (int field = 0; field < fields_; ++field)
    values.push_back(domain_.field(set * fields_ + field));
  return values;
}

// A sum of rates needs only the latest stage, so the last takes the place of the second.
int RungeKutta::set_of_stage(int stage) const {
  return is_compensated(domain_.precision()) && stage == kSetOfRemainders ? 1 : stage;
}

// The result replaces u, unless the pass reads u's neighbours.
int RungeKutta::set_of_result(int count) const {
  return count == 1 ? 0 : set_of_stage(kStages - 1);
}

void RungeKutta::add_steps(const Differenced& rates, int first, int count,
                           StencilSpec& spec) const {
  std::vector<StageValues> stages;
  for (int stage = 0; stage <= first; ++stage) stages.push_back(loads(stage));
  const int end = first + count;
  for (int stage = first; stage < end; ++stage) {
    const StageValues slopes = rates_at(rates, stages.back(), stage, spec);
    const auto keep = [&](const Expr& part) { return stage + 1 < end ? spec.keep(part) : part; };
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

void RungeKutta::add_compensated_steps(const Differenced& rates, int first, int count,
                                       StencilSpec& spec) const {
  const StageValues u = loads(0);
  StageValues values = loads(set_of_stage(first));
  StageValues increments = loads(kSetOfRemainders);
  const int end = first + count;
  for (int stage = first; stage < end; ++stage) {
    const StageValues slopes = rates_at(rates, values, stage, spec);
    const auto keep = [&](const Expr& part) { return stage + 1 < end ? spec.keep(part) : part; };
    // Two outputs use each rate, and those of a fused pass share no work.
    const auto share = [&](const Expr& part) { return count > 1 ? spec.keep(part) : part; };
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

StencilSpec RungeKutta::pass_of(const Differenced& rates, int first, int count) const {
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

void RungeKutta::advance(std::span<Field* const> u, std::span<Field* const> remainders, Index first,
                         Index end) {
  const auto count = static_cast<int>(kStages / passes_.size());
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
      if (steering_) {
        scalars.resize(kFirstSteered);
        std::ranges::copy(steering_(set(set_of_stage(stage)), clocks[stage]),
                          std::back_inserter(scalars));
      }
      passes_[stage / count].run(slots, scalars);
    }
    for (int field = 0; field < fields_ && count > 1; ++field)
      std::swap(*u[field], *set(set_of_result(count))[field]);
  }
}

}  // namespace quench

#include "solvers/exec/spectral_pipeline.hpp"

#include <algorithm>
#include <ranges>

namespace quench {

using formula::Expr;
using formula::Op;
using formula::Value;

namespace {

using Step = SweepSpec::Step;
using SlotSet = std::bitset<kFieldSlots>;

SlotSet fields_among(const std::set<int>& slots) {
  SlotSet fields;
  for (const int slot : slots) {
    if (slot < kFieldSlots) fields.set(slot);
  }
  return fields;
}

SlotSet slots_read(const SweepSpec& sweep) { return fields_among(sweep.slots_read()); }
SlotSet slots_stored(const SweepSpec& sweep) { return fields_among(sweep.slots_stored()); }

// The sweep of one carried value, if that never looks at another.
std::optional<SweepSpec> alone(SweepSpec sweep, int which) {
  bool meets_another = false;
  formula::Rewriter as_first([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kCarried) return std::nullopt;
    meets_another |= static_cast<int>(node.leaf().id) != which;
    return Expr::carried(0, node.leaf().re_or_im);
  });
  for (Step& step : sweep.steps) {
    if (!step.values.empty()) step.values = {step.values[which].each_part(as_first)};
    if (!step.slots.empty()) step.slots = {step.slots[which]};
    step.carried = 1;
  }
  if (meets_another) return std::nullopt;
  return sweep;
}

// A sweep for each carried value, or else the sweep as it is.
std::vector<SweepSpec> taken_apart(const SweepSpec& sweep) {
  const int count = sweep.most_carried();
  const auto carries_all = [&](const Step& step) { return step.carried == count; };
  if (!sweep.reduce_ops().empty() || !std::ranges::all_of(sweep.steps, carries_all)) return {sweep};
  std::vector<SweepSpec> parts;
  for (int which = 0; which < count; ++which) {
    const std::optional<SweepSpec> part = alone(sweep, which);
    if (!part || (slots_read(*part) & slots_stored(sweep) & ~slots_stored(*part)).any())
      return {sweep};
    parts.push_back(*part);
  }
  return parts;
}

// For a sweep of one field in place.
SweepSpec from_first_slot(SweepSpec sweep, int stored_slot) {
  formula::Rewriter moved([](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kLoad || node.leaf().id >= kFieldSlots) return std::nullopt;
    return Expr::load(0, node.leaf().re_or_im, kAllAxes);
  });
  for (Step& step : sweep.steps) {
    for (Value& value : step.values) value = value.each_part(moved);
    std::ranges::fill(step.slots, stored_slot);
  }
  return sweep;
}

}  // namespace

SpectralPipeline::SpectralPipeline(Domain& domain, const CoefficientCache* cache, int axis)
    : domain_(&domain), cache_(cache), sweep_(domain.sweep(axis, Basis::kFourier)) {}

SpectralPipeline& SpectralPipeline::carry(Values values, std::vector<int> storage) {
  storage_ = std::move(storage);
  return assign(std::move(values));
}

SpectralPipeline::Values SpectralPipeline::fields(std::span<const int> slots) const {
  Values values;
  for (const int slot : slots) values.push_back(domain_->field(slot));
  return values;
}

SpectralPipeline::Values SpectralPipeline::carried() const {
  Values values;
  for (int which = 0; which < sweep_.steps.back().carried; ++which)
    values.push_back(Value::carried(which));
  return values;
}

SpectralPipeline& SpectralPipeline::forward(int axis, Basis basis) {
  return transform(axis, basis, Step::Kind::kForward);
}
SpectralPipeline& SpectralPipeline::inverse(int axis, Basis basis) {
  return transform(axis, basis, Step::Kind::kInverse);
}

SpectralPipeline& SpectralPipeline::transform(int axis, Basis basis, Step::Kind direction) {
  const auto earlier = std::views::reverse(sweep_.steps);
  const auto last = std::ranges::find_if(earlier, &Step::is_transform);
  if (last != earlier.end() &&
      (sweep_.axis != axis || sweep_.basis != basis || last->kind == direction)) {
    store().end().load(std::vector(storage_));
  }
  if (narrowing_ && narrowing_->axis == axis) narrowing_.reset();
  std::vector<Step> steps = std::move(sweep_.steps);
  sweep_ = domain_->sweep(axis, basis);
  sweep_.steps = std::move(steps);
  sweep_.add({direction});
  return *this;
}

SpectralPipeline& SpectralPipeline::assign(Values values) {
  sweep_.assign(std::move(values));
  return *this;
}

SpectralPipeline& SpectralPipeline::multiply(Values factors) {
  sweep_.multiply(std::move(factors));
  return *this;
}

SpectralPipeline& SpectralPipeline::reduce(const std::vector<Reduction>& reductions) {
  sweep_.reduce(reductions);
  return *this;
}

SpectralPipeline& SpectralPipeline::store() {
  sweep_.store(storage_);
  return *this;
}

// Ranks would only wait for those that hold the part that matters.
SpectralPipeline& SpectralPipeline::narrow(int axis, Index count) {
  constexpr Index kLinesInBlock = 8;  // which should not straddle two rows
  const Index rounded = ceil_div(count, kLinesInBlock) * kLinesInBlock;
  if (domain_->ranks().size() == 1 && rounded < domain_->grid().points[axis])
    narrowing_ = {axis, rounded};
  return *this;
}

SpectralPipeline& SpectralPipeline::end() {
  for (SweepSpec& part : taken_apart(sweep_)) add_segment(std::move(part));
  sweep_.steps.clear();
  return *this;
}

void SpectralPipeline::add_segment(SweepSpec sweep) {
  const Decomposition& split = domain_->split();
  const SlotSet reads = slots_read(sweep);
  const bool reduces = !sweep.reduce_ops().empty();
  std::optional<int> only_field;
  if (split.transposes() && !reduces && reads.count() == 1 && reads == slots_stored(sweep) &&
      std::ranges::count(sweep.steps, Step::Kind::kStore, &Step::kind) == 1) {
    only_field = std::ranges::find(sweep.steps, Step::Kind::kStore, &Step::kind)->slots.front();
    const bool can_turn = sweep.axis == 1 && split.whole_axis() == 1;
    sweep = from_first_slot(std::move(sweep), can_turn ? 1 : 0);
  }
  segments_.push_back({GridKernel(*domain_, sweep, cache_), reads, only_field, reduces});
  if (narrowing_ && narrowing_->axis != sweep.axis)
    segments_.back().kernel.narrow(narrowing_->axis, narrowing_->count);
}

const GridKernel* SpectralPipeline::next_reader(int slot, std::size_t from) const {
  for (const Segment& segment : std::span(segments_).subspan(from)) {
    if (segment.reads[slot]) return &segment.kernel;
  }
  return nullptr;
}

void SpectralPipeline::run(std::span<Field* const> fields, std::span<const double> scalars,
                           const SpectralPipeline* next) {
  for (std::size_t i = 0; i < segments_.size(); ++i) run_sweep(i, fields, scalars, next);
}

void SpectralPipeline::run_sweep(std::size_t i, std::span<Field* const> fields,
                                 std::span<const double> scalars, const SpectralPipeline* next) {
  Segment& segment = segments_[i];
  if (!segment.only_field) {
    segment.kernel.run(fields, scalars);
    return;
  }
  const GridKernel* reader = next_reader(*segment.only_field, i + 1);
  if (reader == nullptr && next != nullptr) reader = next->next_reader(*segment.only_field, 0);
  segment.kernel.run_before(reader != nullptr ? *reader : segment.kernel,
                            *fields[*segment.only_field], scalars);
}

std::vector<double> SpectralPipeline::results() const {
  std::vector<double> all;
  for (const Segment& segment : segments_) {
    if (segment.reduces) std::ranges::copy(segment.kernel.results(), std::back_inserter(all));
  }
  return all;
}

}  // namespace quench

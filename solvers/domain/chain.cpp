#include "solvers/domain/chain.hpp"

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
    return Expr::carried(0, node.leaf().part);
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
  if (!sweep.folds().empty() || !std::ranges::all_of(sweep.steps, carries_all)) return {sweep};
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
    return Expr::load(0, node.leaf().part, kAllAxes);
  });
  for (Step& step : sweep.steps) {
    for (Value& value : step.values) value = value.each_part(moved);
    std::ranges::fill(step.slots, stored_slot);
  }
  return sweep;
}

}  // namespace

Chain::Chain(Domain& domain, const Tables* tables, int axis)
    : domain_(&domain), tables_(tables), sweep_(domain.sweep(axis, Basis::kFourier)) {}

Chain& Chain::carry(Values values, std::vector<int> homes) {
  homes_ = std::move(homes);
  return assign(std::move(values));
}

Chain::Values Chain::fields(std::span<const int> slots) const {
  Values values;
  for (const int slot : slots) values.push_back(domain_->field(slot));
  return values;
}

Chain::Values Chain::carried() const {
  Values values;
  for (int which = 0; which < sweep_.steps.back().carried; ++which)
    values.push_back(Value::carried(which));
  return values;
}

Chain& Chain::forward(int axis, Basis basis) {
  return transform(axis, basis, Step::Kind::kForward);
}
Chain& Chain::inverse(int axis, Basis basis) {
  return transform(axis, basis, Step::Kind::kInverse);
}

Chain& Chain::transform(int axis, Basis basis, Step::Kind direction) {
  const auto earlier = std::views::reverse(sweep_.steps);
  const auto last = std::ranges::find_if(earlier, &Step::is_transform);
  if (last != earlier.end() &&
      (sweep_.axis != axis || sweep_.basis != basis || last->kind == direction)) {
    store().end().load(std::vector(homes_));
  }
  if (narrowing_ && narrowing_->axis == axis) narrowing_.reset();
  std::vector<Step> steps = std::move(sweep_.steps);
  sweep_ = domain_->sweep(axis, basis);
  sweep_.steps = std::move(steps);
  sweep_.add({direction});
  return *this;
}

Chain& Chain::assign(Values values) {
  sweep_.assign(std::move(values));
  return *this;
}

Chain& Chain::multiply(Values factors) {
  sweep_.multiply(std::move(factors));
  return *this;
}

Chain& Chain::reduce(const std::vector<Reduction>& reductions) {
  sweep_.reduce(reductions);
  return *this;
}

Chain& Chain::store() {
  sweep_.store(homes_);
  return *this;
}

// Ranks would only wait for those that hold the part that matters.
Chain& Chain::narrow(int axis, Index count) {
  constexpr Index kLinesInBlock = 8;  // which should not straddle two rows
  const Index rounded = ceil_div(count, kLinesInBlock) * kLinesInBlock;
  if (domain_->ranks().size() == 1 && rounded < domain_->grid().points[axis])
    narrowing_ = {axis, rounded};
  return *this;
}

Chain& Chain::end() {
  for (SweepSpec& part : taken_apart(sweep_)) add_link(std::move(part));
  sweep_.steps.clear();
  return *this;
}

void Chain::add_link(SweepSpec sweep) {
  const Decomposition& split = domain_->split();
  const SlotSet reads = slots_read(sweep);
  const bool reduces = !sweep.folds().empty();
  std::optional<int> only_field;
  if (split.transposes() && !reduces && reads.count() == 1 && reads == slots_stored(sweep) &&
      std::ranges::count(sweep.steps, Step::Kind::kStore, &Step::kind) == 1) {
    only_field = std::ranges::find(sweep.steps, Step::Kind::kStore, &Step::kind)->slots.front();
    const bool can_turn = sweep.axis == 1 && split.whole_axis() == 1;
    sweep = from_first_slot(std::move(sweep), can_turn ? 1 : 0);
  }
  links_.push_back({Pass(*domain_, sweep, tables_), reads, only_field, reduces});
  if (narrowing_ && narrowing_->axis != sweep.axis)
    links_.back().pass.narrow(narrowing_->axis, narrowing_->count);
}

const Pass* Chain::next_reader(int slot, std::size_t from) const {
  for (const Link& link : std::span(links_).subspan(from)) {
    if (link.reads[slot]) return &link.pass;
  }
  return nullptr;
}

void Chain::run(std::span<Field* const> fields, std::span<const double> scalars,
                const Chain* next) {
  for (std::size_t i = 0; i < links_.size(); ++i) run_sweep(i, fields, scalars, next);
}

void Chain::run_sweep(std::size_t i, std::span<Field* const> fields,
                      std::span<const double> scalars, const Chain* next) {
  Link& link = links_[i];
  if (!link.only_field) {
    link.pass.run(fields, scalars);
    return;
  }
  const Pass* reader = next_reader(*link.only_field, i + 1);
  if (reader == nullptr && next != nullptr) reader = next->next_reader(*link.only_field, 0);
  link.pass.run_before(reader != nullptr ? *reader : link.pass, *fields[*link.only_field], scalars);
}

std::vector<double> Chain::totals() const {
  std::vector<double> all;
  for (const Link& link : links_) {
    if (link.reduces) std::ranges::copy(link.pass.totals(), std::back_inserter(all));
  }
  return all;
}

}  // namespace quench

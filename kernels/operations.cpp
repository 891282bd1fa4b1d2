#include "kernels/operations.hpp"

#include <algorithm>
#include <ranges>
#include <stdexcept>

#include "kernels/formula/parser.hpp"
#include "kernels/stencil_layers.hpp"

namespace quench {

View result_view(void* results, std::size_t count, std::size_t reduction, Index members) {
  if (reduction >= count) throw std::logic_error("the operation has no such reduction");
  View view =
      View::dense(static_cast<std::byte*>(results) + reduction * sizeof(double), kResultType, {});
  view.member_stride = members > 1 ? static_cast<Index>(count) : 0;
  return view;
}

std::string kernel_name(const std::string& name, const char* kind) {
  if (name.empty()) return kind;
  if (!formula::is_identifier(name))
    throw std::logic_error("the kernel name '" + name + "' is not an identifier");
  return name;
}

void check_members(std::span<const Expr> roots, Index members) {
  if (std::ranges::none_of(roots, [](const Expr& root) { return root.uses().members; })) return;
  for (const Expr& node : post_order(roots)) {
    const auto& table = node.leaf().table;
    if (table && table->is_of_members && std::ssize(table->values) != members)
      throw std::logic_error("a formula is for another number of members than its operation");
  }
}

std::set<int> slots_loaded(std::span<const Expr> roots) {
  std::set<int> slots;
  for (const Expr& node : post_order(roots)) {
    if (node.op() == Op::kLoad) slots.insert(static_cast<int>(node.leaf().id));
  }
  return slots;
}

std::vector<ReduceOp> ops_of(std::span<const Reduction> reductions) {
  std::vector<ReduceOp> ops(reductions.size());
  std::ranges::transform(reductions, ops.begin(), &Reduction::op);
  return ops;
}

std::vector<Expr> PointwiseSpec::roots() const {
  std::vector<Expr> all;
  for (const Output& output : outputs) all.insert(all.end(), {output.value.re, output.value.im});
  for (const Reduction& reduction : reductions) all.push_back(reduction.term);
  return all;
}

std::vector<int> PointwiseSpec::output_slots() const {
  std::vector<int> slots(outputs.size());
  std::ranges::transform(outputs, slots.begin(), &Output::slot);
  return slots;
}

Expr StencilSpec::add_temporary(const Expr& value) {
  temporaries.push_back(value);
  return Expr::temporary(static_cast<int>(temporaries.size()) - 1);
}

std::vector<Expr> StencilSpec::roots() const {
  std::vector<Expr> all = temporaries;
  std::ranges::copy(map.roots(), std::back_inserter(all));
  return all;
}

int StencilSpec::reach() const { return StencilLayers(*this).reach(); }

std::vector<Expr> SweepSpec::Step::roots() const {
  std::vector<Expr> all;
  for (const Value& value : values) all.insert(all.end(), {value.re, value.im});
  for (const Reduction& reduction : reductions) all.push_back(reduction.term);
  return all;
}

SweepSpec& SweepSpec::assign(std::vector<Value> values) {
  return add({Step::Kind::kAssign, std::move(values)});
}

SweepSpec& SweepSpec::multiply(std::vector<Value> factors) {
  const auto is_one = [](const Value& factor) { return factor.is(1); };
  if (std::ranges::all_of(factors, is_one)) return *this;
  return add({Step::Kind::kMultiply, std::move(factors)});
}

SweepSpec& SweepSpec::reduce(const std::vector<Reduction>& reductions) {
  return reductions.empty() ? *this : add({Step::Kind::kReduce, {}, {}, reductions});
}

SweepSpec& SweepSpec::add(Step step) {
  if (steps.empty() && step.kind != Step::Kind::kAssign) {
    throw std::logic_error("a sweep must begin by loading or assigning");
  }
  const auto given = static_cast<int>(step.values.size() + step.slots.size());
  step.carried = step.kind == Step::Kind::kAssign ? given : steps.back().carried;
  if (given > kMaxCarried) throw std::length_error("a sweep carries too many values");
  if (given != 0 && given != step.carried) {
    throw std::logic_error("a sweep's step must cover every carried value");
  }
  const auto previous = std::ranges::find_if(std::views::reverse(steps), &Step::is_transform);
  if (previous != steps.rend() && previous->kind == step.kind) {
    throw std::logic_error("a sweep's transforms must alternate");
  }
  steps.push_back(std::move(step));
  return *this;
}

bool SweepSpec::starts_at_modes() const {
  const auto first = std::ranges::find_if(steps, &Step::is_transform);
  return first != steps.end() && first->kind == Step::Kind::kInverse;
}

std::vector<int> SweepSpec::plain_loads(const Step& step) const {
  const auto is_part = [](const Expr& e, int part) {
    return e.op() == Op::kLoad && e.leaf().re_or_im == part && e.uses().axes == kAllAxes;
  };
  if (step.kind != Step::Kind::kAssign) return {};
  std::vector<int> slots;
  for (const auto& [re, im, complex] : step.values) {
    if (!is_part(re, 0)) return {};
    const bool is_whole =
        arrays[re.leaf().id].complex ? is_part(im, 1) && re.leaf().id == im.leaf().id : !complex;
    if (!is_whole) return {};
    slots.push_back(static_cast<int>(re.leaf().id));
  }
  return slots;
}

bool SweepSpec::ends_as_it_begins() const {
  if (steps.size() < 2 || std::ranges::count_if(steps, &Step::is_transform) % 2 != 0) return false;
  const std::vector<int>& kept = steps.back().slots;
  const auto is_exact = [&](int slot) { return arrays[slot] == ArrayType{true, arithmetic}; };
  const auto leaves_them_alone = [&](const Step& step) {
    const std::set<int> read = slots_loaded(step.roots());
    return step.slots.empty() &&
           std::ranges::none_of(kept, [&](int slot) { return read.contains(slot); });
  };
  return !kept.empty() && plain_loads(steps.front()) == kept &&
         std::ranges::all_of(kept, is_exact) &&
         std::all_of(steps.begin() + 1, steps.end() - 1, leaves_them_alone);
}

int SweepSpec::most_carried() const {
  int most = 1;
  for (const Step& step : steps) most = std::max(most, step.carried);
  return most;
}

std::set<int> SweepSpec::slots_read() const {
  std::set<int> slots;
  for (const Step& step : steps) slots.merge(slots_loaded(step.roots()));
  return slots;
}

std::set<int> SweepSpec::slots_stored() const {
  std::set<int> slots;
  for (const Step& step : steps) slots.insert(step.slots.begin(), step.slots.end());
  return slots;
}

std::vector<ReduceOp> SweepSpec::reduce_ops() const {
  std::vector<ReduceOp> all;
  for (const Step& step : steps) {
    for (const Reduction& reduction : step.reductions) all.push_back(reduction.op);
  }
  return all;
}

}  // namespace quench

#include "solvers/exec/signature.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "solvers/exec/coefficient_cache.hpp"

namespace quench {

int Signature::slot_of(ArrayArg arg, bool Array::* use) {
  if (arg.is_field) arg.type.precision = mesh_->precision();
  auto known =
      std::ranges::find(arrays_, arg.name, [](const Array& array) { return array.arg.name; });
  if (known == arrays_.end()) known = arrays_.insert(known, {arg});
  if (known->arg.type != arg.type) fail(arg.name, "has two types");
  *known.*use = true;
  return static_cast<int>(known - arrays_.begin());
}

Rewriter Signature::lowering() {
  return Rewriter(
      [this, locate = mesh_->grid().locator()](const Expr& node) mutable -> std::optional<Expr> {
        const formula::Leaf& leaf = node.leaf();
        if (node.op() == Op::kCoordinate) return locate(node);
        if (node.op() == Op::kLoad)
          return Expr::load(slot_of(ArrayArg::of(node), &Array::is_read), leaf.re_or_im,
                            leaf.type.axes, leaf.offset);
        if (node.op() != Op::kScalar && node.op() != Op::kParameter) return std::nullopt;
        auto known = std::ranges::find(scalars_, ArgName::of(node));
        if (known == scalars_.end()) known = scalars_.insert(known, ArgName::of(node));
        return Expr::scalar(static_cast<int>(known - scalars_.begin()));
      });
}

PointwiseSpec Signature::lower(const KernelSpec& spec) {
  return lower(StencilKernelSpec{spec}).map;
}

StencilSpec Signature::lower(const StencilKernelSpec& spec) {
  kernel_name_ = spec.map.name;
  cache_ = spec.map.cache;
  Rewriter with_slots = lowering();
  StencilSpec lowered{{.arithmetic = spec.map.arithmetic, .name = spec.map.name},
                      {},
                      spec.affordable_cost,
                      spec.points,
                      spec.grid,
                      spec.between_walls};
  for (const Expr& temporary : spec.temporaries)
    lowered.temporaries.push_back(with_slots(temporary));
  for (const auto& [target, value] : spec.map.outputs)
    lowered.map.outputs.push_back(
        {slot_of(target, &Array::is_written), value.each_part(with_slots)});
  for (const auto& [name, op, term] : spec.map.reductions)
    lowered.map.reductions.push_back({op, with_slots(term)});
  lowered.map.arrays = types();
  lowered.map.members = spec.map.is_shared ? 1 : mesh_->members();
  return lowered;
}

SweepSpec Signature::lower(const SweepKernelSpec& spec) {
  kernel_name_ = spec.sweep.name;
  cache_ = spec.cache;
  Rewriter with_slots = lowering();
  SweepSpec lowered = spec.sweep;
  for (SweepSpec::Step& step : lowered.steps) {
    for (Value& value : step.values) value = value.each_part(with_slots);
    for (Reduction& reduction : step.reductions) reduction.term = with_slots(reduction.term);
    for (int& slot : step.slots) slot = slot_of(spec.targets.at(slot), &Array::is_written);
  }
  lowered.arrays = types();
  return lowered;
}

std::vector<ArrayType> Signature::types() const {
  std::vector<ArrayType> all(arrays_.size());
  std::ranges::transform(arrays_, all.begin(), [](const Array& array) { return array.arg.type; });
  return all;
}

bool Signature::reads(const ArgName& name) const {
  return std::ranges::any_of(
      arrays_, [&](const Array& array) { return array.is_read && array.arg.name == name; });
}

Field& Signature::field(const Bindings& bindings, const ArgName& name) const {
  const auto* const bound = bindings.find<Field*>(name);
  if (bound == nullptr) fail(name, "is not bound");
  return **bound;
}

View Signature::view_of(const Array& array, const Bindings& bindings, const Block& part,
                        Layout layout) const {
  const ArgName& name = array.arg.name;
  if (const View* view = bindings.find<View>(name)) return *view;
  const Block& own = mesh_->block(layout);
  if (cache_ != nullptr && name.text == CoefficientCache::kName)
    return cache_->view(name.index, layout).narrowed(own, part);
  Field& bound = field(bindings, name);
  if (array.is_read && bound.layout() != layout) fail(name, "is in the wrong layout");
  return (array.is_written ? bound.view_for_writing(layout) : bound.view()).narrowed(own, part);
}

void Signature::resolve(const Bindings& bindings, const Block& part, Layout layout,
                        Values& values) const {
  values.arrays.clear();
  for (const Array& array : arrays_) {
    const View& view = values.arrays.emplace_back(view_of(array, bindings, part, layout));
    if (view.element_bytes != array.arg.type.element_bytes())
      fail(array.arg.name, "is bound to an array of another type");
  }
  values.scalars.clear();
  for (const ArgName& name : scalars_) {
    const auto* const value = bindings.find<double>(name);
    if (value == nullptr) fail(name, "is not bound");
    values.scalars.push_back(*value);
  }
}

void Signature::fail(const ArgName& name, const char* fault) const {
  throw std::logic_error(fmt::format("the argument {}[{}] of the kernel {} {}", name.text,
                                     name.index, kernel_name_, fault));
}

}  // namespace quench

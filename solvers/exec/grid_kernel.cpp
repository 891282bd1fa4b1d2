#include "solvers/exec/grid_kernel.hpp"

#include <algorithm>

namespace quench {

GridKernel::GridKernel(Domain& domain, const SweepKernelSpec& spec)
    : Kernel(domain, spec),
      required_layout_(spec.sweep.kept_modes > 0 || spec.on_padded_slabs
                           ? Layout::kPrimary
                           : domain.split().layout_for(spec.sweep.axis)),
      has_destination_(std::ranges::count(spec.targets, kDestination.name, &ArrayArg::name) > 0),
      reads_halos_(spec.on_padded_slabs && spec.sweep.axis == domain.split().padding()->axis) {
  const bool stays_on_rank = spec.on_padded_slabs ? !reads_halos_ : !domain.split().transposes();
  if (spec.sweep.axis < 2 && !reduces() && stays_on_rank && domain.backend().fuses(spec.sweep))
    fusable_sweep_ = spec;
}

FieldSet GridKernel::fields_read(const Bindings& bindings) const {
  FieldSet fields;
  for (const auto& [name, value] : bindings.entries()) {
    Field* const* const field = std::get_if<Field*>(&value);
    if (field != nullptr && reads(name)) fields.push_back(*field);
  }
  return fields;
}

void GridKernel::run_counted(const Block& part, const Bindings& bindings, Layout layout) {
  run_on(part, bindings, layout);
  count_work(part.points());
}

GridKernel& GridKernel::run(const Bindings& bindings, Index repetitions) {
  std::optional<Layout> layout = required_layout_;
  const FieldSet fields = domain().split().transposes() ? fields_read(bindings) : FieldSet();
  for (Field* field : fields) {
    if (!layout) layout = field->layout();
    domain().ensure_layout(*field, *layout);
  }
  Block block = domain().block(layout.value_or(Layout::kPrimary));
  if (reads_halos_) {
    domain().slab_halos().fill(fields);
    block = domain().padded_block();
  }
  std::ranges::transform(block.count, most_points_, block.count.begin(), std::ranges::min);
  run_on(block, bindings, layout.value_or(Layout::kPrimary), {}, 0, repetitions);
  count_work(block.points() * repetitions);
  return *this;
}

void GridKernel::run_before(const GridKernel& next, const ArgName& field,
                            const Bindings& bindings) {
  Field& swept = signature().field(bindings, field);
  const Layout layout = required_layout_.value_or(swept.layout());
  if (next.required_layout_.value_or(layout) == layout) {
    run({bindings, {kDestination, swept}});
    return;
  }
  domain().ensure_layout(swept, layout);
  if (has_destination_) {
    domain().transpose(swept, [&](const Block& part, const View& to) {
      run_counted(part, {bindings, {kDestination, to}}, layout);
    });
    return;
  }
  const int axis = domain().split().split_axis(layout);
  const Transposer::Source copy = domain().copy_of(swept);
  Block unswept = domain().block(layout);
  domain().transpose(swept, [&](const Block& part, const View& to) {
    const Index layers = part.first[axis] + part.count[axis] - unswept.first[axis];
    if (layers > 0) {
      run_counted(unswept.slice(axis, 0, layers), bindings, layout);
      unswept = unswept.slice(axis, layers, unswept.count[axis] - layers);
    }
    copy(part, to);
  });
}

void set_to_zero(Domain& domain, std::span<Field* const> fields) {
  constexpr ArrayArg kTarget = ArrayArg::field("target", kReal);
  KernelSpec spec{"set_to_zero"};
  for (const Field* field : fields)
    spec.outputs.push_back({kTarget.as(field->is_complex())[std::ssize(spec.outputs)], 0.0});
  GridKernel(domain, spec).run({kTarget, fields});
}

}  // namespace quench

#include "solvers/exec/stencil_kernel.hpp"

#include <algorithm>

#include "kernels/stencil_layers.hpp"

namespace quench {

namespace {

// The periodic axes along which a kernel can wrap its own loads, and so needs no halo.
AxisSet axes_that_wrap(const Domain& domain, const Boundaries& boundaries, int reach) {
  AxisSet axes = periodic_axes(boundaries);
  for (int axis = 0; axis < kAxes; ++axis) {
    const Index n = domain.grid().points[axis];
    if (domain.split().process_grid()[axis] > 1 || n < reach || (axis == 0 && n % 2 == 1))
      axes &= ~axis_bit(axis);
  }
  return axes;
}

const StencilKernelSpec& on_grid(const Domain& domain, StencilKernelSpec& spec) {
  spec.grid = domain.grid().points;
  return spec;
}

}  // namespace

int reach_of(const StencilKernelSpec& spec) {
  const Grid any;
  const Mesh mesh(any, Decomposition::in_slabs(any.points, 1), Precision::kDouble);
  return Signature(mesh).lower(spec).reach();
}

bool StencilKernel::gains_by_fusing(Domain& domain, StencilKernelSpec spec) {
  return domain.backend().gains_by_fusing(Signature(domain).lower(on_grid(domain, spec)));
}

StencilKernel::StencilKernel(Domain& domain, StencilKernelSpec spec, HaloExchange& halos,
                             const Ghosts* ghosts)
    : Kernel(domain, on_grid(domain, spec)), halos_(&halos), inner_{.count = domain.block().count} {
  const StencilLayers layers(lowered_stencil());
  needed_ = {halos.id(), layers.reach()};
  for (const auto& [source, margin] : layers.margins) {
    if (source.first != Op::kLoad || margin == Margin{}) continue;
    const ArrayArg& arg = signature().arrays()[source.second].arg;
    std::vector<ArgName> group(ghosts != nullptr ? ghosts->complex.size() : 1, arg.name);
    for (int i = 0; i < std::ssize(group) && ghosts != nullptr; ++i) group[i] = arg.name[i];
    if (arg.is_field && std::ranges::count(needs_halos_, group) == 0) needs_halos_.push_back(group);
  }
  if (ghosts != nullptr && !needs_halos_.empty()) {
    if (can_wrap())
      needed_.skipped = axes_that_wrap(domain, ghosts->conditions.boundaries, needed_.depth);
    boundary_fill_.emplace(domain, ghosts->conditions, ghosts->complex, needed_.depth,
                           needed_.skipped);
  }
  find_shell();
}

void StencilKernel::find_shell() {
  constexpr Index kFewestOverlappedPoints = 4096;
  const int reach = needed_.depth;
  for (int axis = kAxes - 1; axis >= 0; --axis) {
    for (const int side : {0, 1}) {
      if (!halos_->faces_rank(axis, side)) continue;
      const Index rest = std::max(inner_.count[axis] - reach, Index{0});
      shell_.push_back(inner_.slice(axis, side == 0 ? 0 : rest, reach));
      inner_ = inner_.slice(axis, side == 0 ? reach : 0, rest);
    }
  }
  // Reductions must come from a single launch.
  if (inner_.points() < kFewestOverlappedPoints || reach == 0 || reduces()) shell_.clear();
}

std::vector<View> StencilKernel::take_stale(const Bindings& bindings) {
  std::vector<View> stale;
  for (const std::vector<ArgName>& group : needs_halos_) {
    const auto is_fresh = [&](const ArgName& name) {
      return signature().field(bindings, name).has_halos(needed_);
    };
    if (std::ranges::all_of(group, is_fresh)) continue;
    for (const ArgName& name : group) {
      Field& field = signature().field(bindings, name);
      stale.push_back(field.view());
      field.note_halos(needed_);
    }
  }
  return stale;
}

void StencilKernel::run_on_local(const Block& part, const Bindings& bindings) {
  Block block = domain().block();
  Block readable = domain().box().readable();
  for (int axis = 0; axis < kAxes; ++axis) {
    block = block.slice(axis, part.first[axis], part.count[axis]);
    readable.first[axis] -= part.first[axis];
  }
  run_on(block, bindings, Layout::kPrimary, readable, needed_.skipped);
}

StencilKernel& StencilKernel::run(const Bindings& bindings) {
  const std::vector<View> stale = take_stale(bindings);
  const Block whole{.count = domain().block().count};
  count_work(whole.points());
  if (boundary_fill_) {
    halos_->start_exchange(stale, boundary_fill_->fill(stale, bindings), needed_.depth);
  } else {
    halos_->start(stale, whole.count, needed_.depth);
  }
  if (shell_.empty() || stale.empty()) {
    halos_->finish();
    run_on_local(whole, bindings);
  } else {
    run_on_local(inner_, bindings);
    halos_->finish();
    for (const Block& part : shell_) run_on_local(part, bindings);
  }
  return *this;
}

}  // namespace quench

#include "solvers/observe/view_reducer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/formula/neighbours.hpp"
#include "solvers/mesh/chunks.hpp"

namespace quench {

namespace {

constexpr ArrayArg kPlanes{{"plane"}, kRealDouble};  // the running sum of each term
// A sum reads and writes its planes once for this many layers of the state.
constexpr int kLayersPerLaunch = 16;

AxisSet collapsed_on_device(const OutputView& view) {
  return view.is_sum ? std::bit_floor(view.axes) : view.axes;
}

// The block with one point, of index 0, along those axes.
Block flattened(Block block, AxisSet axes) {
  for (int axis = 0; axis < kAxes; ++axis) {
    if (axes & axis_bit(axis)) block = block.slice(axis, -block.first[axis], 1);
  }
  return block;
}

Expr plane_of(std::size_t term) { return kPlanes[static_cast<Index>(term)].re(); }

}  // namespace

ViewReducer::ViewReducer(Domain& domain, const Stage& stage, const OutputView& view,
                         const Variables& variables, const Interpolation& interpolation,
                         Precision precision)
    : domain_(domain),
      view_(view),
      interpolation_(view.is_sum ? Interpolation{} : interpolation),
      collapsed_(collapsed_on_device(view)),
      plane_(flattened(domain.grid().whole(), collapsed_)) {
  const std::vector<NamedFormula> fields =
      view.is_sum ? plan_sum(stage, variables) : plan_slice(stage);
  if (!terms_.empty()) add_layer_.emplace(domain, adding(1));
  if (view.is_sum) add_layers_.emplace(domain, adding(kLayersPerLaunch));
  domain.ranks().run_or_fail_together([&] {
    host_planes_ =
        domain.backend().allocate_host(std::max(std::ssize(terms_), Index{1}) * domain.members() *
                                       kRealDouble.bytes(plane_.count));
  });
  if (!domain.ranks().is_root()) return;
  for (const auto& [name, formula] : fields)
    finishers_.emplace_back(name, OutputKernel(domain, formula.value, precision));
}

Index ViewReducer::device_bytes(const Grid& grid, const OutputView& view, Index variables) {
  Index parts = 0;
  for (const NamedFormula& field : view.fields) parts += field.formula.value.complex ? 2 : 1;
  return (view.is_sum ? parts : std::max(variables, Interpolation::kMostTerms)) *
         kRealDouble.bytes(flattened(grid.whole(), collapsed_on_device(view)).count);
}

std::vector<NamedFormula> ViewReducer::plan_sum(const Stage& stage, const Variables& variables) {
  const Grid& grid = domain_.grid();
  double measure = 1;
  Expr relative_measure = 1;
  for (const int axis : axes_in(view_.axes)) {
    measure *= grid.spacing(axis);
    relative_measure = relative_measure * grid.relative_measure(axis, Expr::index(axis));
  }
  Rewriter resolve = resolver(variables);
  std::vector<NamedFormula> fields = view_.fields;
  for (NamedFormula& field : fields) {
    field.formula.value = field.formula.value.each_part([&](const Expr& part) {
      terms_.push_back(select(stage.solid_mask, resolve(part) * relative_measure, 0));
      return measure * plane_of(terms_.size() - 1);
    });
  }
  return fields;
}

std::vector<NamedFormula> ViewReducer::plan_slice(const Stage& stage) {
  // A term is worked out only if a field needs it.
  std::vector<Expr> sums(interpolation_.terms.size());
  for (int i = 0; i < std::ssize(sums); ++i) {
    if (!interpolation_.terms[i].is(0)) sums[i] = Expr::variable(i);
  }
  Rewriter resolve = resolver(interpolation_.variables(sums));
  Rewriter keep_terms([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kVariable) return std::nullopt;
    terms_.push_back(interpolation_.terms.at(node.leaf().id));
    return plane_of(terms_.size() - 1);
  });
  std::vector<NamedFormula> fields = view_.fields;
  for (NamedFormula& field : fields) {
    field.formula.value = field.formula.value.each_part([&](const Expr& part) {
      return keep_terms(
          resolve(placed_at(part, stage, view_.axes, view_.at, interpolation_.nodes)));
    });
  }
  if (!stage.solid_mask.is_constant() &&
      std::ranges::count(fields, kSolidMaskDataset, &NamedFormula::name) == 0)
    fields.push_back({kSolidMaskDataset, {keep_terms(interpolation_.reaches_solid(sums)), ""}});
  return fields;
}

// plane += the term here, and in the layers that follow.
KernelSpec ViewReducer::adding(int layers) const {
  KernelSpec spec{.name = "view", .cache = interpolation_.cache};
  Rewriter locate = domain_.grid().locator();
  for (const Expr& term : terms_) {
    const ArrayArg plane = kPlanes[std::ssize(spec.outputs)];
    Expr sum = 0;
    for (int layer = 0; layer < layers; ++layer)
      sum = sum + shifted(locate(term), std::countr_zero(collapsed_), layer);
    spec.outputs.push_back({plane, plane.re() + sum});
  }
  return spec;
}

Bindings ViewReducer::bound_planes(std::byte* memory, const Block& part) const {
  Bindings bindings;
  for (Index term = 0; term < std::ssize(terms_); ++term) {
    const PaddedBox box{plane_.count};
    const Index members = domain_.members();
    const View plane =
        box.view(memory + term * box.bytes(kRealDouble, members), kRealDouble, members);
    bindings.add(kPlanes[term], plane.narrowed(plane_, flattened(part, collapsed_)));
  }
  return bindings;
}

void ViewReducer::add_sum(const Interpolation::Inputs& inputs, std::byte* planes) {
  const int axis = std::countr_zero(collapsed_);
  const Block& own = domain_.block(inputs.layout);
  for (Index done = 0; done < own.count[axis];) {
    const bool many = own.count[axis] - done >= kLayersPerLaunch;
    const Block layer = own.slice(axis, done, 1);
    Kernel& add = many ? *add_layers_ : *add_layer_;
    add.run_on(layer, {inputs.bindings, bound_planes(planes, layer)}, inputs.layout);
    done += many ? kLayersPerLaunch : 1;
  }
}

void ViewReducer::add_slice(const Interpolation::Inputs& inputs, std::byte* planes) {
  struct Layer {
    Block block;
    std::vector<double> weights;  // by axis and kind
  };
  const Block& own = domain_.block(inputs.layout);
  std::vector<Layer> layers{{own, {}}};
  for (int axis = 0; axis < kAxes; ++axis) {
    const bool is_cut = (view_.axes & axis_bit(axis)) != 0;
    // Along the axes that stay, every point has the weights that the first has at its own place.
    const Interpolation::Weights nodes =
        is_cut ? interpolation_.weights(axis, domain_.grid().index_of(axis, view_.at[axis]))
               : Interpolation::Weights{*interpolation_.weights(axis, 0).find(0)};
    std::vector<Layer> narrower;
    for (const auto& [point, weights] : nodes) {
      const Index local = point - own.first[axis];
      if (is_cut && (local < 0 || local >= own.count[axis])) continue;
      for (Layer layer : layers) {
        if (is_cut) layer.block = layer.block.slice(axis, local, 1);
        layer.weights.insert(layer.weights.end(), weights.begin(), weights.end());
        narrower.push_back(std::move(layer));
      }
    }
    layers = std::move(narrower);
  }
  for (const auto& [block, weights] : layers)
    add_layer_->run_on(
        block, {inputs.bindings, {Interpolation::kWeights, weights}, bound_planes(planes, block)},
        inputs.layout);
}

std::span<double> ViewReducer::host_planes() const {
  return {reinterpret_cast<double*>(host_planes_.get()),
          terms_.size() * domain_.members() * plane_.points()};
}

// Adds up the second axis of a sum on the host, into the first layer along that axis.
void ViewReducer::sum_second_axis() {
  const int axis = std::countr_zero(view_.axes & ~collapsed_);
  const Index stride = View::dense(nullptr, kRealDouble, plane_.count).stride[axis];
  const std::span<double> planes = host_planes();
  for (Index i = 0; i < std::ssize(planes); ++i) {
    const Index layer = i / stride % plane_.count[axis];
    if (layer > 0) planes[i - layer * stride] += planes[i];
  }
}

bool ViewReducer::reduce(const State& state, const Clock& clock) {
  const bool is_finite = terms_.empty() || add_up(state, clock);
  const Block frame = flattened(plane_, view_.axes);
  for (auto& [name, kernel] : finishers_)
    kernel.fit(kernel.largest(frame, {bound_planes(host_planes_.get(), frame), clock}));
  return is_finite;
}

bool ViewReducer::add_up(const State& state, const Clock& clock) {
  Backend& backend = domain_.backend();
  const Interpolation::Inputs inputs = interpolation_.inputs(domain_, state, clock);
  const std::span<double> planes = host_planes();
  const auto bytes = static_cast<Index>(planes.size_bytes());
  std::byte* const on_device = backend.scratch(bytes);
  std::ranges::fill(planes, 0);
  backend.copy(on_device, host_planes_.get(), bytes);
  if (view_.is_sum) {
    add_sum(inputs, on_device);
  } else {
    add_slice(inputs, on_device);
  }
  backend.copy(host_planes_.get(), on_device, bytes);
  backend.synchronize();

  const bool is_finite = std::ranges::all_of(planes, [](double x) { return std::isfinite(x); });
  domain_.ranks().sum_on_root(planes);
  if (collapsed_ != view_.axes && domain_.ranks().is_root()) sum_second_axis();
  return domain_.ranks().allreduce(is_finite ? 1 : 0, ReduceOp::kMin) != 0;
}

std::vector<ArraySource> ViewReducer::sources(const Clock& clock, Index piece_bytes) {
  std::vector<ArraySource> all;
  for (auto& [name, kernel] : finishers_) {
    const auto fetch = [this, &writer = kernel, clock](const Block& chunk, std::byte* host) {
      writer.write(chunk, {bound_planes(host_planes_.get(), chunk), clock}, host);
    };
    const ArrayType& type = kernel.type();
    all.push_back({name, type,
                   chunks_of(flattened(plane_, view_.axes),
                             piece_bytes / (type.element_bytes() * domain_.members())),
                   fetch});
  }
  return all;
}

}  // namespace quench

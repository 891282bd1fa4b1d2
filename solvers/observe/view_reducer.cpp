#include "solvers/observe/view_reducer.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/formula/neighbours.hpp"

namespace quench {

using formula::Expr;
using formula::Value;

namespace {

constexpr ArrayType kTotal{.complex = false};
// A sum reads and writes its totals once for this many layers of the state.
constexpr int kLayersPerLaunch = 16;

AxisSet collapsed_on_device(const OutputView& view) {
  return view.is_sum ? std::bit_floor(view.axes) : view.axes;
}

Block flattened(Block block, AxisSet axes) {
  for (int axis = 0; axis < kAxes; ++axis) {
    if (axes & axis_bit(axis)) block = block.slice(axis, -block.first[axis], 1);
  }
  return block;
}

// As the finishers see it; their slot 0 is the field.
Expr total_of(std::size_t term) { return Value::load(1 + static_cast<int>(term), kTotal).re; }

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
  if (!terms_.empty()) add_layer_ = prepare_adding(1);
  if (view.is_sum) add_layers_ = prepare_adding(kLayersPerLaunch);
  domain.ranks().run_or_fail_together([&] {
    host_totals_ = domain.backend().allocate_host(std::max(std::ssize(terms_), Index{1}) *
                                                  kTotal.bytes(plane_.count));
  });
  if (!domain.ranks().is_root()) return;
  for (const auto& [name, formula] : fields) {
    const ArrayType type{formula.value.complex, precision};
    PointwiseSpec spec{.arrays = std::vector(1 + terms_.size(), kTotal),
                       .outputs = {{0, formula.value.each_part(domain.grid().locator())}}};
    spec.arrays.front() = type;
    finishers_.push_back({name, {domain.backend(), std::move(spec)}});
  }
}

Index ViewReducer::device_bytes(const Grid& grid, const OutputView& view, Index variables) {
  Index parts = 0;
  for (const NamedFormula& field : view.fields) parts += field.formula.value.complex ? 2 : 1;
  return (view.is_sum ? parts : std::max(variables, Interpolation::kMostTerms)) *
         kTotal.bytes(flattened(grid.whole(), collapsed_on_device(view)).count);
}

std::vector<NamedFormula> ViewReducer::plan_sum(const Stage& stage, const Variables& variables) {
  double measure = 1;
  for (int axis = 0; axis < kAxes; ++axis) {
    if (view_.axes & axis_bit(axis)) measure *= domain_.grid().spacing(axis);
  }
  formula::Rewriter resolve = resolver(variables);
  std::vector<NamedFormula> fields = view_.fields;
  for (NamedFormula& field : fields) {
    field.formula.value = field.formula.value.each_part([&](const Expr& part) {
      terms_.push_back(select(stage.solid_mask, resolve(part), 0));
      return measure * total_of(terms_.size() - 1);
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
  formula::Rewriter resolve = resolver(interpolation_.variables(sums));
  formula::Rewriter keep_terms([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != formula::Op::kVariable) return std::nullopt;
    terms_.push_back(interpolation_.terms.at(node.leaf().id));
    return total_of(terms_.size() - 1);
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

// total += the term here, and in the layers that follow.
std::unique_ptr<Operation> ViewReducer::prepare_adding(int layers) const {
  PointwiseSpec spec = interpolation_.pointwise(domain_);
  formula::Rewriter locate = domain_.grid().locator();
  for (const Expr& term : terms_) {
    const auto slot = static_cast<int>(spec.arrays.size());
    spec.arrays.push_back(kTotal);
    Expr sum = 0;
    for (int layer = 0; layer < layers; ++layer)
      sum = sum + shifted(locate(term), std::countr_zero(collapsed_), layer);
    spec.outputs.push_back({slot, Value::load(slot, kTotal).re + sum});
  }
  return domain_.backend().prepare(spec);
}

void ViewReducer::add(Operation& adding, const Interpolation::Inputs& inputs, const Block& layer,
                      std::span<const double> scalars, std::byte* totals) const {
  std::vector<View> views = inputs.on(layer);
  for (Index term = 0; term < std::ssize(terms_); ++term) {
    views.push_back(View::dense(totals + term * kTotal.bytes(plane_.count), kTotal, plane_.count)
                        .narrowed(plane_, flattened(layer, collapsed_)));
  }
  adding.run({layer, views, scalars});
}

void ViewReducer::add_sum(const Interpolation::Inputs& inputs, const Clock& clock,
                          std::byte* totals) {
  const int axis = std::countr_zero(collapsed_);
  for (Index done = 0; done < inputs.block.count[axis];) {
    const bool many = inputs.block.count[axis] - done >= kLayersPerLaunch;
    add(many ? *add_layers_ : *add_layer_, inputs, inputs.block.slice(axis, done, 1), clock,
        totals);
    done += many ? kLayersPerLaunch : 1;
  }
}

void ViewReducer::add_slice(const Interpolation::Inputs& inputs, const Clock& clock,
                            std::byte* totals) {
  struct Layer {
    Block block;
    std::vector<double> scalars;
  };
  std::vector<Layer> layers{{inputs.block, {clock.begin(), clock.end()}}};
  for (int axis = 0; axis < kAxes; ++axis) {
    const bool is_cut = (view_.axes & axis_bit(axis)) != 0;
    // Along the axes that stay, every point has the weights that the first has at its own place.
    const Interpolation::Weights nodes =
        is_cut ? interpolation_.weights(axis, domain_.grid().index_of(axis, view_.at[axis]))
               : Interpolation::Weights{*interpolation_.weights(axis, 0).find(0)};
    std::vector<Layer> narrower;
    for (const auto& [point, weights] : nodes) {
      const Index local = point - inputs.block.first[axis];
      if (is_cut && (local < 0 || local >= inputs.block.count[axis])) continue;
      for (Layer layer : layers) {
        if (is_cut) layer.block = layer.block.slice(axis, local, 1);
        layer.scalars.insert(layer.scalars.end(), weights.begin(), weights.end());
        narrower.push_back(std::move(layer));
      }
    }
    layers = std::move(narrower);
  }
  for (const Layer& layer : layers) add(*add_layer_, inputs, layer.block, layer.scalars, totals);
}

std::span<double> ViewReducer::host_totals() const {
  return {reinterpret_cast<double*>(host_totals_.get()), terms_.size() * plane_.points()};
}

// Into the first layer along that axis.
void ViewReducer::sum_second_axis() {
  const int axis = std::countr_zero(view_.axes & ~collapsed_);
  const Index stride = View::dense(nullptr, kTotal, plane_.count).stride[axis];
  const std::span<double> totals = host_totals();
  for (Index i = 0; i < std::ssize(totals); ++i) {
    const Index layer = i / stride % plane_.count[axis];
    if (layer > 0) totals[i - layer * stride] += totals[i];
  }
}

bool ViewReducer::reduce(const State& state, const Clock& clock) {
  const bool is_finite = terms_.empty() || add_up(state, clock);
  const Block frame = flattened(plane_, view_.axes);
  for (Finisher& field : finishers_)
    field.map.fit(field.map.largest({frame, finisher_arrays({}, frame), clock}));
  return is_finite;
}

bool ViewReducer::add_up(const State& state, const Clock& clock) {
  Backend& backend = domain_.backend();
  const Interpolation::Inputs inputs = interpolation_.inputs(domain_, state);
  const std::span<double> totals = host_totals();
  const auto bytes = static_cast<Index>(totals.size_bytes());
  std::byte* const on_device = backend.scratch(bytes);
  std::ranges::fill(totals, 0);
  backend.copy(on_device, host_totals_.get(), bytes);
  if (view_.is_sum) {
    add_sum(inputs, clock, on_device);
  } else {
    add_slice(inputs, clock, on_device);
  }
  backend.copy(host_totals_.get(), on_device, bytes);
  backend.synchronize();

  const bool is_finite = std::ranges::all_of(totals, [](double x) { return std::isfinite(x); });
  domain_.ranks().sum_on_root(totals);
  if (collapsed_ != view_.axes && domain_.ranks().is_root()) sum_second_axis();
  return domain_.ranks().allreduce(is_finite ? 1 : 0, ReduceOp::kMin) != 0;
}

std::vector<View> ViewReducer::finisher_arrays(const View& output, const Block& piece) const {
  std::vector views{output};
  for (Index term = 0; term < std::ssize(terms_); ++term) {
    std::byte* const total = host_totals_.get() + term * kTotal.bytes(plane_.count);
    views.push_back(View::dense(total, kTotal, plane_.count).narrowed(plane_, piece));
  }
  return views;
}

std::vector<ArraySource> ViewReducer::sources(const Clock& clock, Index piece_bytes) const {
  std::vector<ArraySource> all;
  for (const Finisher& field : finishers_) {
    const OutputKernel& map = field.map;
    const auto fetch = [this, &map, clock](const Block& piece, std::byte* host) {
      const View output = View::dense(host, map.type(), piece.count);
      map.operation().run({piece, finisher_arrays(output, piece), clock});
      domain_.backend().synchronize();
    };
    all.push_back(
        {field.name, map.type(),
         chunks_of(flattened(plane_, view_.axes), piece_bytes / map.type().element_bytes()),
         fetch});
  }
  return all;
}

}  // namespace quench

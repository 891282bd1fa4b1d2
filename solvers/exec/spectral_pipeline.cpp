#include "solvers/exec/spectral_pipeline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "solvers/exec/padded_lines.hpp"

namespace quench {

namespace {

using Step = SweepSpec::Step;

// The fields that a sweep reads or writes.
std::vector<Signature::Array> fields_of(const Mesh& mesh, const SweepKernelSpec& spec) {
  Signature signature(mesh);
  signature.lower(spec);
  std::vector<Signature::Array> fields = signature.arrays();
  std::erase_if(fields, [](const Signature::Array& array) { return !array.arg.is_field; });
  return fields;
}

// The sweep of one carried value, if that value never looks at another.
std::optional<SweepKernelSpec> sweep_of_one_value(SweepKernelSpec spec, int which) {
  bool meets_another = false;
  Rewriter as_first([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kCarried) return std::nullopt;
    meets_another |= static_cast<int>(node.leaf().id) != which;
    return Expr::carried(0, node.leaf().re_or_im);
  });
  for (Step& step : spec.sweep.steps) {
    if (!step.values.empty()) step.values = {step.values[which].each_part(as_first)};
    if (!step.slots.empty()) step.slots = {step.slots[which]};
    step.carried = 1;
  }
  if (meets_another) return std::nullopt;
  return spec;
}

// A sweep for each carried value, or else the sweep as it is.
std::vector<SweepKernelSpec> split_by_value(const Mesh& mesh, const SweepKernelSpec& spec) {
  const int count = spec.sweep.most_carried();
  const auto carries_all = [&](const Step& step) { return step.carried == count; };
  if (count == 1 || !spec.results.empty() || !std::ranges::all_of(spec.sweep.steps, carries_all))
    return {spec};
  const auto is_stored_by_another = [&](const Signature::Array& field) {
    return !field.is_written &&
           std::ranges::count(spec.targets, field.arg.name, &ArrayArg::name) > 0;
  };
  std::vector<SweepKernelSpec> parts;
  for (int which = 0; which < count; ++which) {
    const std::optional<SweepKernelSpec> part = sweep_of_one_value(spec, which);
    if (!part || std::ranges::any_of(fields_of(mesh, *part), is_stored_by_another)) return {spec};
    parts.push_back(*part);
  }
  return parts;
}

}  // namespace

SpectralPipeline::SpectralPipeline(Domain& domain, std::string name, const CoefficientCache* cache,
                                   int axis)
    : domain_(&domain),
      name_(std::move(name)),
      open_{.sweep = domain.sweep(axis, Basis::kFourier), .cache = cache} {}

SpectralPipeline::Values SpectralPipeline::values_of(const Storage& storage) {
  Values values(storage.size());
  std::ranges::transform(storage, values.begin(), &ArrayArg::value);
  return values;
}

SpectralPipeline& SpectralPipeline::carry(Values values, Storage storage) {
  storage_ = std::move(storage);
  return assign(std::move(values));
}

SpectralPipeline::Values SpectralPipeline::carried() const {
  Values values;
  for (int which = 0; which < open_.sweep.steps.back().carried; ++which)
    values.push_back(Value::carried(which));
  return values;
}

SpectralPipeline& SpectralPipeline::transform(int axis, Basis basis, Step::Kind direction) {
  SweepSpec& sweep = open_.sweep;
  const auto earlier = std::views::reverse(sweep.steps);
  const auto last = std::ranges::find_if(earlier, &Step::is_transform);
  if (last != earlier.end() &&
      (sweep.axis != axis || sweep.basis != basis || last->kind == direction))
    store().end().load(Storage(storage_));
  if (narrowing_ && narrowing_->axis == axis) narrowing_.reset();
  std::vector<Step> steps = std::move(sweep.steps);
  sweep = domain_along(axis).sweep(axis, basis);
  if (axis == 0 && spectrum_ != domain_) sweep.kept_modes = spectrum_->grid().points[0];
  sweep.steps = std::move(steps);
  sweep.add({direction});
  return *this;
}

SpectralPipeline& SpectralPipeline::assign(Values values) {
  open_.sweep.assign(std::move(values));
  return *this;
}

SpectralPipeline& SpectralPipeline::multiply(Values factors) {
  open_.sweep.multiply(std::move(factors));
  return *this;
}

SpectralPipeline& SpectralPipeline::reduce(const Reductions& reductions) {
  std::vector<Reduction> unnamed;
  for (const auto& [name, op, term] : reductions) {
    open_.results.push_back(name);
    unnamed.push_back({op, term});
  }
  open_.sweep.reduce(unnamed);
  return *this;
}

SpectralPipeline& SpectralPipeline::store() {
  std::vector<int> places;
  for (const ArrayArg& target : storage_) {
    places.push_back(static_cast<int>(open_.targets.size()));
    open_.targets.push_back(target);
  }
  open_.sweep.store(places);
  return *this;
}

// Narrowing gains nothing on several ranks, which would wait for those that hold the wanted part.
SpectralPipeline& SpectralPipeline::narrow(int axis, Index count) {
  constexpr Index kLinesInBlock = 8;  // which should not straddle two rows
  const Index rounded = ceil_div(count, kLinesInBlock) * kLinesInBlock;
  if (domain_->ranks().size() == 1 && rounded < domain_->grid().points[axis])
    narrowing_ = {axis, rounded};
  return *this;
}

SpectralPipeline& SpectralPipeline::end() {
  open_.sweep.name = fmt::format("{}_{}", name_, kAxisNames[open_.sweep.axis]);
  for (SweepKernelSpec& part : split_by_value(*domain_, open_)) add_segment(std::move(part));
  open_.sweep.steps.clear();
  open_.targets.clear();
  open_.results.clear();
  return *this;
}

SpectralPipeline& SpectralPipeline::allow_repeats() {
  const auto has_scalars = [](const Step& step) {
    return std::ranges::any_of(step.roots(), [](const Expr& root) { return root.uses().scalars; });
  };
  open_.sweep.repeats = segments_.empty() && open_.results.empty() &&
                        domain_->ranks().size() == 1 && !open_.on_padded_slabs &&
                        std::ranges::none_of(open_.sweep.steps, has_scalars);
  return *this;
}

// The segments of a single sweep are those of values that never meet.
void SpectralPipeline::repeat(const Bindings& bindings, Index count) {
  for (Segment& segment : segments_) segment.kernel.run(bindings, count);
}

void SpectralPipeline::add_segment(SweepKernelSpec spec) {
  Domain& domain = domain_along(spec.sweep.axis);
  const Decomposition& split = domain.split();
  std::optional<ArgName> only_field;
  if (spec.on_padded_slabs) {
    if (spec.sweep.axis == split.padding()->axis) spec = on_padded_lines(domain, std::move(spec));
  } else if (split.transposes() && spec.results.empty() && spec.sweep.kept_modes == 0 &&
             std::ranges::count(spec.sweep.steps, Step::Kind::kStore, &Step::kind) == 1) {
    const std::vector<Signature::Array> fields = fields_of(*domain_, spec);
    if (fields.size() == 1 && fields[0].is_read) only_field = fields[0].arg.name;
    if (only_field && spec.sweep.axis == 1 && split.whole_axis() == 1)
      std::ranges::fill(spec.targets, GridKernel::kDestination.as(fields[0].arg.type.complex));
  }
  segments_.push_back({GridKernel(domain, spec), only_field, spectrum_});
  if (spec.sweep.kept_modes > 0 && spec.sweep.starts_at_modes()) {
    for (const Expr& node : post_order(spec.sweep.steps.front().roots())) {
      if (node.op() == Op::kLoad) segments_.back().modes_read.push_back(ArgName::of(node));
    }
  }
  if (narrowing_ && narrowing_->axis != spec.sweep.axis)
    segments_.back().kernel.narrow(narrowing_->axis, narrowing_->count);
}

const GridKernel* SpectralPipeline::next_reader(const ArgName& field, std::size_t from) const {
  for (const Segment& segment : std::span(segments_).subspan(from)) {
    if (segment.kernel.reads(field)) return &segment.kernel;
  }
  return nullptr;
}

SpectralPipeline& SpectralPipeline::run(const Bindings& bindings, const SpectralPipeline* next) {
  for (std::size_t i = 0; i < segments_.size(); ++i) run_sweep(i, bindings, next);
  return *this;
}

void SpectralPipeline::run_sweep(std::size_t i, const Bindings& bindings,
                                 const SpectralPipeline* next) {
  auto& [kernel, only_field, spectrum, modes_read] = segments_[i];
  for (const ArgName& name : modes_read)
    spectrum->ensure_layout(kernel.field(bindings, name), Layout::kPrimary);
  if (!only_field) {
    kernel.run(bindings);
    return;
  }
  const GridKernel* reader = next_reader(*only_field, i + 1);
  if (reader == nullptr && next != nullptr) reader = next->next_reader(*only_field, 0);
  kernel.run_before(reader != nullptr ? *reader : kernel, *only_field, bindings);
}

Results SpectralPipeline::local_results() const {
  Results all{{}, {}, {}, domain_->members()};
  for (const Segment& segment : segments_) {
    if (segment.kernel.reduces()) all.add(segment.kernel.local_results());
  }
  return all;
}

Results SpectralPipeline::results() const { return local_results().over(domain_->ranks()); }

}  // namespace quench

#include "solvers/problem/derived_fields.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/operators/spectral_derivatives.hpp"

namespace quench {

using formula::Expr;
using formula::Value;

namespace {

std::vector<Value> of_fields(const Problem& problem, std::span<const Expr> operators) {
  formula::Rewriter resolve = resolver(problem.variables());
  std::vector<Value> all;
  for (const Expr& node : operators) all.emplace_back(resolve(node));
  return all;
}

// A derivative has no condition at a wall, so its nodes stay inside.
void add_weights_of_derived(Interpolation::Weights& weights, double index, Index n, Index nodes,
                            Boundary boundary) {
  Index first = static_cast<Index>(std::floor(index)) + 1 - nodes / 2;
  if (boundary == Boundary::kWall) {
    nodes = std::min(nodes, n);
    first = std::clamp(first, Index{0}, n - nodes);
  }
  for (Index node = first; const double weight : Interpolation::lagrange(index, first, nodes))
    weights[(node++ % n + n) % n][Interpolation::kOfDerived] += weight;
}

}  // namespace

int DerivedFields::fields_for(std::span<const Expr> operators, const Problem& problem,
                              std::size_t stage, bool on_slabs) {
  if (!on_slabs) return derived_fields(operators.size(), problem.field_type(stage));
  SpectralDerivatives spectral(problem.grid(stage), problem.stages[stage].boundaries);
  for (const Value& value : of_fields(problem, operators)) spectral(value.re);
  return spectral.fields();
}

int DerivedFields::fields_needed(const Problem& problem, std::size_t stage, bool on_slabs) {
  return std::max(fields_for(problem.stages[stage].operators_in_apply, problem, stage, on_slabs),
                  fields_for(problem.stages[stage].operators_in_outputs, problem, stage, on_slabs));
}

Index3 DerivedFields::halo(const Problem& problem, std::size_t stage, Index3 least) {
  std::vector<Value> operators = of_fields(problem, problem.stages[stage].operators_in_apply);
  std::ranges::copy(of_fields(problem, problem.stages[stage].operators_in_outputs),
                    std::back_inserter(operators));
  if (operators.empty()) return least;
  const DifferenceScheme scheme = problem.difference_scheme(stage);
  const Grid& grid = problem.grid(stage);
  std::ranges::transform(
      least, scheme.conditions.halo(grid, DiscretizedFormulas::reach_of(operators, grid, scheme)),
      least.begin(), std::ranges::max);
  return least;
}

DerivedFields::DerivedFields(Domain& domain, const Problem& problem, std::size_t stage,
                             std::span<const Expr> operators)
    : domain_(domain),
      stage_(problem.stages[stage]),
      count_(operators.size()),
      variables_(problem.variables()),
      no_cache_(CoefficientCache::none(domain.grid(), domain.split(), domain.precision())) {
  if (operators.empty()) return;
  if (!domain.split().is_slabs()) {
    prepare_differences(of_fields(problem, operators), problem.difference_scheme(stage));
    return;
  }
  SpectralDerivatives spectral(stage_.grid, stage_.boundaries);
  for (const Value& value : of_fields(problem, operators)) variables_.push_back(spectral(value.re));
  fields_ = spectral.fields();
  sweeps_ = spectral.prepare(domain);
}

void DerivedFields::prepare_differences(const std::vector<Value>& operators,
                                        const DifferenceScheme& scheme) {
  const ArrayType& type = domain_.field_type();
  const DiscretizedFormulas discretized(operators, stage_.grid, scheme, no_cache_);
  StencilSpec spec{domain_.pointwise(), discretized.temporaries};
  for (int i = 0; i < std::ssize(operators); ++i) {
    const formula::Leaf place = variables_.emplace_back(derived_value(i, type)).leaf();
    if (place.re_or_im == 0) spec.map.outputs.push_back({static_cast<int>(place.id), {0, 0}});
    Value& output = spec.map.outputs.back().value;
    (place.re_or_im == 0 ? output.re : output.im) = discretized.values[i].re;
  }
  fields_ = derived_fields(operators.size(), type);
  halos_.emplace(domain_, periodic_axes(stage_.boundaries), type);
  stencil_.emplace(domain_, spec, *halos_, no_cache_, &scheme.conditions);
}

Interpolation DerivedFields::extended(Interpolation own) const {
  if (count_ == 0) return own;
  Interpolation all = own;
  const Index nodes = stage_.solid_mask.is_constant() ? Interpolation::kNodes : 2;
  all.weights = [of_own = own.weights, &stage = stage_, nodes](int axis, double index) {
    Interpolation::Weights weights = of_own(axis, index);
    add_weights_of_derived(weights, index, stage.grid.points[axis], nodes, stage.boundaries[axis]);
    return weights;
  };
  Expr weight = stage_.grid.locator()(stage_.solid_mask);
  for (int axis = 0; axis < kAxes; ++axis)
    weight = weight * Interpolation::weight(axis, Interpolation::kOfDerived);
  all.terms.push_back(weight);
  for (const Expr& value : std::span(variables_).last(count_))
    all.terms.push_back(select(weight, weight * value, 0));
  all.variables = [of_own = own.variables, count = count_](std::span<const Expr> sums) {
    const std::size_t first = sums.size() - count - 1;
    Variables values = of_own(sums.first(first));
    for (const Expr& sum : sums.last(count))
      values.push_back(select(sums[first], sum / sums[first], 0));
    return values;
  };
  return all;
}

// It leaves the stepper's own fields as it found them, since their layout decides later sums.
State DerivedFields::of(State state, const Clock& clock) {
  if (fields_ == 0) return state;
  std::vector<Layout> layouts;
  for (Field* field : state.fields) {
    layouts.push_back(field->layout);
    field->fresh_halo = 0;
  }
  state.derived = domain_.make_fields(fields_);
  const std::vector<Field*> slots = state.in_slots();
  if (stencil_) stencil_->run(slots, clock);
  for (GridKernel& sweep : sweeps_) sweep.run(slots, clock);
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    domain_.ensure_layout(*state.fields[i], layouts[i]);
    state.fields[i]->fresh_halo = 0;
  }
  return state;
}

StateBeforeStage::StateBeforeStage(Domain& domain, const Problem& problem, std::size_t stage,
                                   std::vector<Field*> fields, std::span<const Expr> operators) {
  DerivedFields derivatives(domain, problem, stage, operators);
  variables = derivatives.variables();
  state = derivatives.of({std::move(fields)}, problem.stages[stage].clock_at(0));
  domain.backend().synchronize();  // before the halos' messages are dropped
}

}  // namespace quench

#include "solvers/derivatives.hpp"

#include <algorithm>
#include <cmath>

#include "solvers/spectral_operators.hpp"

namespace quench {

using formula::Expr;
using formula::Value;

namespace {

std::vector<Value> operators_in_outputs(const Problem& problem, std::size_t stage) {
  formula::Rewriter resolve = resolver(problem.variables());
  std::vector<Value> all;
  for (const Expr& node : problem.stages[stage].observables.derivatives)
    all.emplace_back(resolve(node));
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

int Derivatives::fields_needed(const Problem& problem, std::size_t stage, bool on_slabs) {
  const Stage& of = problem.stages[stage];
  if (!on_slabs)
    return derived_fields(of.observables.derivatives.size(), problem.field_type(stage));
  SpectralOperators operators(of.grid, of.boundaries);
  for (const Value& value : operators_in_outputs(problem, stage)) operators(value.re);
  return operators.fields();
}

Index3 Derivatives::halo(const Problem& problem, std::size_t stage, Index3 least) {
  const std::vector<Value> operators = operators_in_outputs(problem, stage);
  if (operators.empty()) return least;
  const Differencing scheme = problem.differencing(stage);
  const Grid& grid = problem.grid(stage);
  std::ranges::transform(least,
                         scheme.borders.halo(grid, Differenced::reach_of(operators, grid, scheme)),
                         least.begin(), std::ranges::max);
  return least;
}

Derivatives::Derivatives(Domain& domain, const Problem& problem, std::size_t stage)
    : domain_(domain),
      stage_(problem.stages[stage]),
      variables_(problem.variables()),
      no_tables_(Tables::none(domain.grid(), domain.split(), domain.precision())) {
  const std::vector<Value> operators = operators_in_outputs(problem, stage);
  if (operators.empty()) return;
  if (!domain.split().is_slabs()) {
    prepare_differences(operators, problem.differencing(stage));
    return;
  }
  SpectralOperators spectral(stage_.grid, stage_.boundaries);
  for (const Value& value : operators) variables_.push_back(spectral(value.re));
  fields_ = spectral.fields();
  sweeps_ = spectral.prepare(domain);
}

void Derivatives::prepare_differences(const std::vector<Value>& operators,
                                      const Differencing& scheme) {
  const ArrayType& type = domain_.field_type();
  const Differenced differenced(operators, stage_.grid, scheme, no_tables_);
  StencilSpec spec{domain_.pointwise(), differenced.interims};
  for (int i = 0; i < std::ssize(operators); ++i) {
    const formula::Leaf place = variables_.emplace_back(derived_value(i, type)).leaf();
    if (place.part == 0) spec.map.outputs.push_back({static_cast<int>(place.id), {0, 0}});
    Value& output = spec.map.outputs.back().value;
    (place.part == 0 ? output.re : output.im) = differenced.values[i].re;
  }
  fields_ = derived_fields(operators.size(), type);
  halos_.emplace(domain_, periodic_axes(stage_.boundaries), type);
  stencil_.emplace(domain_, spec, *halos_, no_tables_, &scheme.borders);
}

Interpolation Derivatives::extended(Interpolation own) const {
  const std::size_t count = stage_.observables.derivatives.size();
  if (count == 0) return own;
  Interpolation all = own;
  const Index nodes = stage_.part.is_constant() ? Interpolation::kNodes : 2;
  all.weights = [of_own = own.weights, &stage = stage_, nodes](int axis, double index) {
    Interpolation::Weights weights = of_own(axis, index);
    add_weights_of_derived(weights, index, stage.grid.points[axis], nodes, stage.boundaries[axis]);
    return weights;
  };
  Expr weight = stage_.grid.locator()(stage_.part);
  for (int axis = 0; axis < kAxes; ++axis)
    weight = weight * Interpolation::weight(axis, Interpolation::kOfDerived);
  all.terms.push_back(weight);
  for (const Expr& value : std::span(variables_).last(count))
    all.terms.push_back(select(weight, weight * value, 0));
  all.variables = [of_own = own.variables, count](std::span<const Expr> sums) {
    const std::size_t first = sums.size() - count - 1;
    Variables values = of_own(sums.first(first));
    for (const Expr& sum : sums.last(count))
      values.push_back(select(sums[first], sum / sums[first], 0));
    return values;
  };
  return all;
}

// It leaves the stepper's own fields as it found them, since their layout decides later sums.
State Derivatives::of(State state, const Clock& clock) {
  if (fields_ == 0) return state;
  std::vector<Layout> layouts;
  for (Field* field : state.fields) {
    layouts.push_back(field->layout);
    field->fresh_halo = 0;
  }
  state.derived = domain_.make_fields(fields_);
  const std::vector<Field*> slots = state.in_slots();
  if (stencil_) stencil_->run(slots, clock);
  for (Pass& sweep : sweeps_) sweep.run(slots, clock);
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    domain_.arrange(*state.fields[i], layouts[i]);
    state.fields[i]->fresh_halo = 0;
  }
  return state;
}

}  // namespace quench

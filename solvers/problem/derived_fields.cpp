#include "solvers/problem/derived_fields.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/formula/calculus.hpp"
#include "solvers/operators/stencil_formulas.hpp"
#include "solvers/stage/grid_nodes.hpp"
#include "solvers/stage/rescaling.hpp"

namespace quench {

namespace {

std::vector<Value> of_fields(const Problem& problem, std::span<const Expr> operators) {
  Rewriter resolve = resolver(problem.variables());
  std::vector<Value> all;
  for (const Expr& node : operators) all.emplace_back(resolve(node));
  return all;
}

// The operators as the derived fields hold them, and the factors that undo that.
struct StoredOperators {
  std::vector<Expr> operators;
  std::vector<double> units;

  StoredOperators(const Problem& problem, std::size_t stage, std::span<const Expr> given)
      : operators(given.begin(), given.end()), units(given.size(), 1) {
    if (!problem.has_inner_units()) return;
    Rewriter resolve = resolver(problem.variables());
    Rescaler rescaler(problem.stages[stage]);
    for (std::size_t i = 0; i < given.size(); ++i) {
      const Rescaled value = rescaler(resolve(given[i]));
      operators[i] = value.mantissa;
      units[i] = std::ldexp(1.0, value.exponent);
    }
  }
};

// Gives a formula the derived field's place of that number, and returns the load from there.
Expr add_derived_output(KernelSpec& spec, int number, bool complex, const Expr& formula) {
  Expr place = derived_value(number, complex);
  if (place.leaf().re_or_im == 0) spec.outputs.push_back({ArrayArg::of(place), {0, 0}});
  Value& output = spec.outputs.back().value;
  (place.leaf().re_or_im == 0 ? output.re : output.im) = formula;
  return place;
}

// In a spectral stage, a result that reads an integral must be written to a field, because only
// the transforms' own bindings hold that integral.
bool is_spread(const Expr& result) {
  return formula::depends_on(
      result, [](const Expr& leaf) { return leaf.uses().axes == 0 && leaf.uses().data; });
}

}  // namespace

FieldCount DerivedFields::fields_for(std::span<const Expr> operators, const Problem& problem,
                                     std::size_t stage) {
  if (operators.empty()) return {};
  if (!problem.is_spectral(stage))
    return derived_fields(operators.size(), problem.state_count().complex > 0);
  SpectralOperators spectral(problem.grid(stage),
                             problem.stage_model(stage)->difference_scheme().conditions);
  std::size_t spread = 0;
  for (const Value& value :
       of_fields(problem, StoredOperators(problem, stage, operators).operators))
    spread += is_spread(spectral(value.re)) ? 1 : 0;
  return max(spectral.results() + derived_fields(spread, kComplex), spectral.fields());
}

FieldCount DerivedFields::fields_needed(const Problem& problem, std::size_t stage) {
  return max(fields_for(problem.stages[stage].operators_in_apply, problem, stage),
             fields_for(problem.stages[stage].operators_in_outputs, problem, stage));
}

Index3 DerivedFields::halo(const Problem& problem, std::size_t stage, Index3 least) {
  std::vector<Value> operators = of_fields(problem, problem.stages[stage].operators_in_apply);
  std::ranges::copy(of_fields(problem, problem.stages[stage].operators_in_outputs),
                    std::back_inserter(operators));
  if (operators.empty()) return least;
  const DifferenceScheme scheme = problem.stage_model(stage)->difference_scheme();
  const Grid& grid = problem.grid(stage);
  std::ranges::transform(least,
                         scheme.conditions.halo(grid, reach_on_stencil(operators, grid, scheme)),
                         least.begin(), std::ranges::max);
  return least;
}

DerivedFields::DerivedFields(Domain& domain, const Problem& problem, std::size_t stage,
                             std::span<const Expr> operators)
    : domain_(domain),
      stage_(problem.stages[stage]),
      count_(operators.size()),
      variables_(problem.variables()),
      fields_(fields_for(operators, problem, stage)) {
  if (operators.empty()) return;
  const StoredOperators stored(problem, stage, operators);
  if (problem.is_spectral(stage)) {
    prepare_transforms(of_fields(problem, stored.operators), *problem.stage_model(stage));
  } else {
    prepare_differences(stored.operators, problem, *problem.stage_model(stage));
  }
  for (std::size_t i = 0; Expr & result : std::span(variables_).last(count_))
    result = stored.units[i++] * result;
}

void DerivedFields::prepare_transforms(const std::vector<Value>& operators,
                                       const StageModel& model) {
  transforms_ =
      std::make_unique<SpectralOperators>(stage_.grid, model.difference_scheme().conditions);
  for (const Value& value : operators) variables_.push_back((*transforms_)(value.re));
  transforms_->prepare(domain_);
  KernelSpec spec{"spread_integrals"};
  int number = 2 * transforms_->results().complex;
  for (Expr& result : std::span(variables_).last(count_)) {
    if (is_spread(result)) result = add_derived_output(spec, number++, kComplex, result);
  }
  if (!spec.outputs.empty()) spreading_.emplace(domain_, spec);
}

// The integrals come out first, because cells weigh an integrand as the deck wrote it.
void DerivedFields::prepare_differences(std::span<const Expr> operators, const Problem& problem,
                                        const StageModel& model) {
  const bool complex = fields_.complex > 0;
  const DifferenceScheme scheme = model.difference_scheme();
  const Ghosts ghosts{scheme.conditions, problem.complex_fields()};
  halos_.emplace(domain_, periodic_axes(stage_.boundaries),
                 ArrayType{complex, domain_.precision()});

  const Integrals::CellMean cell_mean = model.cell_mean(domain_);
  std::vector<Expr> local;
  for (const Expr& node : operators) local.push_back(integrals_(node, cell_mean));
  Rewriter resolve = resolver(problem.variables());
  integrals_.prepare([&](Reductions sums) {
    for (NamedReduction& sum : sums) sum.term = resolve(sum.term);
    return sums_by_differences(domain_, scheme, ghosts.complex, *halos_)(sums);
  });

  CoefficientCache none = CoefficientCache::none(domain_);
  const DiscretizedFormulas discretized =
      on_stencil(of_fields(problem, local), stage_.grid, scheme, none);
  StencilKernelSpec spec{{"derivatives"}, discretized.temporaries};
  for (int i = 0; i < std::ssize(operators); ++i)
    variables_.push_back(add_derived_output(spec.map, i, complex, discretized.values[i].re));
  stencil_.emplace(domain_, spec, *halos_, &ghosts);
}

Interpolation DerivedFields::extended(Interpolation own) const {
  if (count_ == 0) return own;
  Interpolation all = own;
  const Index nodes = stage_.solid_mask.is_constant() ? Interpolation::kNodes : 2;
  all.weights = [of_own = own.weights, &stage = stage_, nodes](int axis, double index) {
    Interpolation::Weights weights = of_own(axis, index);
    // A derivative has no condition at a wall, so its nodes stay inside.
    for (const LagrangeNode& node :
         nodes_on_grid(stage.grid, axis, index, nodes, stage.boundaries[axis], AtWall::kStayInside))
      weights[node.point][Interpolation::kOfDerived] += node.weight;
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

// The stepper's own fields go back to their layouts, which decide the order of later sums.
State DerivedFields::of(State state, const Clock& clock) {
  if (fields_.real + fields_.complex == 0) return state;
  std::vector<Layout> layouts(state.fields.size());
  std::ranges::transform(state.fields, layouts.begin(), &Field::layout);
  state.derived = domain_.make_fields(fields_.real + fields_.complex, fields_.complex > 0);
  Bindings bindings{state.bindings(), clock};
  bindings.add(integrals_.run(bindings));
  if (stencil_) stencil_->run(bindings);
  if (transforms_) bindings.add(transforms_->run(bindings));
  if (spreading_) spreading_->run(bindings);
  for (std::size_t i = 0; i < layouts.size(); ++i)
    domain_.ensure_layout(*state.fields[i], layouts[i]);
  return state;
}

std::pair<Variables, State> initial_derived_fields(Domain& domain, const Problem& problem,
                                                   std::size_t stage, FieldSet fields,
                                                   std::span<const Expr> operators) {
  DerivedFields derived(domain, problem, stage, operators);
  State state = derived.of({std::move(fields)}, problem.stages[stage].clock_at(0));
  if (!operators.empty()) domain.backend().synchronize();  // before the halos' messages are dropped
  return {derived.variables(), std::move(state)};
}

}  // namespace quench

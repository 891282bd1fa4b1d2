#include "solvers/heat/stage_context.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "kernels/formula/calculus.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/heat/checks.hpp"
#include "solvers/heat/interpolation.hpp"
#include "solvers/heat/surface_area.hpp"

namespace quench::heat {

using formula::Expr;

namespace {

enum Decoded : std::uint8_t { kDecodedTemperature = 1, kDecodedPeak, kDecodedLiquid };

enum BodyTotal : std::uint8_t {
  kColdest,
  kHottest,
  kTemperatures,
  kCells,
  kLeastConductivity,
  kMostConductivity,
  kLeastCapacity,
  kBadFaces,
  kFirstFlow
};

StencilSpec reducing(const Domain& domain, std::vector<Reduction> reductions) {
  StencilSpec spec{domain.pointwise()};
  spec.map.reductions = std::move(reductions);
  return spec;
}

}  // namespace

std::vector<Field*> Fields::all() {
  std::vector<Field*> present{&temperature};
  if (peak) present.push_back(&*peak);
  if (liquid_fraction) present.push_back(&*liquid_fraction);
  return present;
}

StageContext::StageContext(const HeatProblem& problem, std::size_t stage, Domain& domain,
                           Fields& fields, const SavedState* saved)
    : problem_(problem),
      index_(stage),
      domain_(domain),
      fields_(fields),
      cells_(domain.grid(), problem.stages[stage].boundaries),
      cache_(domain.grid(), domain.split(), problem.precision),
      halos_(domain, cells_.periodic(), domain.field_type()),
      balance_(cells_, model(), choose_options(saved), cache_),
      stiffness_varies_(balance_.stiffness.uses().scalars ||
                        depends_on(balance_.stiffness, FiniteVolumeBalance::reads_state)),
      diagnostics_(prepare_diagnostics()),
      stiffness_(prepare(reducing(domain, {{ReduceOp::kMax, balance_.stiffness}}))) {
  const bool is_encoded = balance_.reference != 0 || fields.all().size() > 1;
  if (is_encoded) decoding_ = prepare_decoding();
  cache_.fill(domain);
  if (model().has_surface()) {
    measure_surface(domain, cells_, cells_.at_centre(model().inside()),
                    area_.emplace(domain.make_field()));
  }
  if (is_encoded && saved == nullptr) encode();
  for (Field* field : fields.all()) field->fresh_halo = 0;  // the boundaries may be new
}

BalanceOptions StageContext::choose_options(const SavedState* saved) {
  BalanceOptions options{.keeps_peak = problem_.keeps_peak, .measured_area = true};
  // The CPU streams an array faster than it gathers from a table.
  if (domain_.backend().is_gpu())
    options.material_index = find_material_index(domain_, cells_, model());
  if (problem_.precision == Precision::kDouble) return options;
  if (saved != nullptr) {
    options.reference = saved->number("reference");
    return options;
  }
  PointwiseSpec spec = domain_.pointwise();
  spec.reductions = {{ReduceOp::kMin, FiniteVolumeBalance::state()},
                     {ReduceOp::kMax, FiniteVolumeBalance::state()}};
  const std::vector<double> range = GridKernel(domain_, spec).run({&u()}).results();
  options.reference = static_cast<float>((range[0] + range[1]) / 2);
  return options;
}

std::vector<Field*> StageContext::slots(std::initializer_list<Field*> others) {
  std::vector<Field*> fields(kSlots);
  fields[kState] = &u();
  std::ranges::copy(others, fields.begin() + 1);
  fields[kPeak] = peak();
  fields[kArea] = area_ ? &*area_ : nullptr;
  return fields;
}

StencilKernel StageContext::prepare(StencilSpec spec) {
  return {domain_, std::move(spec), halos_, cache_};
}

std::vector<StageContext::Blocked> StageContext::prepare_blocked(
    const std::function<StencilSpec(int)>& describe, int deepest) {
  deepest = std::min(deepest, problem_.deepest_blocking);
  for (int axis = 0; axis < kAxes; ++axis) {
    const Index points = domain_.grid().points[axis];
    if (points > 1 && points < deepest) deepest = static_cast<int>(points);
  }
  const auto described = [&](int depth) {
    StencilSpec spec = describe(depth);
    spec.grid = domain_.grid().points;
    for (int axis = 0; axis < kAxes; ++axis)
      spec.between_walls[axis] = cells_.has_box_face(2 * axis) ? domain_.grid().points[axis] : 0;
    return spec;
  };
  std::vector<Blocked> kernels;
  for (int depth = deepest; depth > 1; --depth) {
    if (!kernels.empty() && depth > 2) continue;  // what is left over is too little to matter
    StencilSpec spec = described(depth);
    cache_.declare(spec.map.arrays);
    if (!domain_.backend().can_tile(spec)) continue;
    spec.map.arrays.resize(kFieldSlots);
    kernels.push_back({depth, prepare(std::move(spec))});
  }
  kernels.push_back({1, prepare(described(1))});
  return kernels;
}

StageContext::Blocked& deepest_within(std::vector<StageContext::Blocked>& kernels, Index steps) {
  return *std::ranges::find_if(kernels, [&](const auto& kernel) { return kernel.depth <= steps; });
}

void StageContext::encode() {
  const Expr temperature = FiniteVolumeBalance::state();
  const Expr melted = fields_.liquid_fraction ? domain_.field(1).re : 0;
  StencilSpec spec{domain_.pointwise()};
  spec.map.outputs = {{kState, balance_.enthalpy.encode(temperature - balance_.reference, melted)}};
  prepare(spec).run(slots({liquid()}), {});
}

StencilKernel StageContext::prepare_decoding() {
  StencilSpec spec{domain_.pointwise()};
  spec.map.outputs = {{kDecodedTemperature, balance_.temperature + balance_.reference}};
  if (fields_.peak) spec.map.outputs.push_back({kDecodedPeak, balance_.peak});
  if (fields_.liquid_fraction)
    spec.map.outputs.push_back({kDecodedLiquid, balance_.liquid_fraction});
  return prepare(spec);
}

void StageContext::release_fields() {
  if (decoding_) decoding_->run(slots({&u(), peak(), liquid()}), {});
}

RestartState StageContext::restart_state() {
  RestartState memory{{{"u", &u()}}, {{"reference", &balance_.reference}}};
  if (fields_.peak) memory.fields[kFieldNames[kPeakTemperature]] = peak();
  return memory;
}

State StageContext::state() {
  State state{fields_.all()};
  if (!decoding_) return state;
  state.copies.resize(fields_.peak ? 2 : 1);
  for (std::size_t i = 0; i < state.copies.size(); ++i) {
    state.fields[i] = &(state.copies[i] = domain_.make_field());
  }
  decoding_->run(slots({state.fields[0], fields_.peak ? state.fields[1] : nullptr, liquid()}), {});
  return state;
}

double StageContext::stiffness(const Clock& clock) {
  return stiffness_.run(slots(), clock).results().front();
}

StencilKernel StageContext::prepare_diagnostics() {
  const FiniteVolumeBalance& b = balance_;
  Expr least_k = b.conductivity[0];
  Expr most_k = least_k;
  for (int axis = 1; axis < domain_.grid().dimensions && !model().is_isotropic; ++axis) {
    least_k = min(least_k, b.conductivity[axis]);
    most_k = max(most_k, b.conductivity[axis]);
  }
  // Those that do not change were checked before the stage began.
  const bool k_changes = !std::ranges::all_of(
      model().conductivity, [](const Formula& k) { return is_static(k.value.re); });
  std::vector<Reduction> totals{{ReduceOp::kMin, b.temperature},
                                {ReduceOp::kMax, b.temperature},
                                {ReduceOp::kSum, b.temperature},
                                {ReduceOp::kSum, 1},
                                {ReduceOp::kMin, k_changes ? least_k : 0},
                                {ReduceOp::kMax, k_changes ? most_k : 0},
                                {ReduceOp::kMin, b.inverse_capacity},
                                {ReduceOp::kSum, b.resolved(faces_out_of_range(problem_, index_))}};
  totals = within(b.inside, totals);
  for (const BoundaryFlux& boundary_flux : b.boundary_fluxes)
    totals.push_back({ReduceOp::kSum, boundary_flux.inflow});
  return prepare(reducing(domain_, totals));
}

DiagnosticsRow StageContext::diagnose(const Clock& clock, bool checks_ranges) {
  // A conductivity such as T may dip below 0 by rounding.
  constexpr double kRounding = 1e-4;
  const std::vector<double> totals = diagnostics_.run(slots(), clock).results();
  if (!std::isfinite(totals[kTemperatures])) fail(clock, "T is no longer finite");
  const bool in_range = totals[kLeastConductivity] >= -kRounding * totals[kMostConductivity] &&
                        totals[kLeastCapacity] > 0 && totals[kBadFaces] == 0;
  if (checks_ranges && !in_range) fail(clock, "a coefficient has left its range");
  DiagnosticsRow row{{"T_min", totals[kColdest] + balance_.reference},
                     {"T_max", totals[kHottest] + balance_.reference},
                     {"T_mean", totals[kTemperatures] / totals[kCells] + balance_.reference}};
  for (int face = 0; face < kFaces; ++face) {
    if (!problem_.has_flow(index_, face)) continue;
    const double flow = totals[kFirstFlow + face] * domain_.grid().cell_volume();
    if (!std::isfinite(flow)) fail(clock, flow_column(face) + " is no longer finite");
    row[flow_column(face)] = flow;
  }
  return row;
}

Interpolation StageContext::interpolation() {
  Interpolation linear = linear_interpolation(cells_, model(), balance_);
  linear.fields = slots();
  linear.cache = &cache_;
  return linear;
}

void StageContext::fail(const Clock& clock, const std::string& symptom) {
  const std::optional<std::string> cause =
      find_bad_coefficient(problem_, index_, domain_, clock, state());
  throw NumericalError(
      cause.value_or(fmt::format("{}: {} at t = {:g}", stage().origin, symptom, clock[kTime])) +
      ". Look for a thermal runaway, or a formula that does not hold that far");
}

}  // namespace quench::heat

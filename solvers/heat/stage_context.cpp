#include "solvers/heat/stage_context.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "kernels/formula/calculus.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/exec/grid_kernel.hpp"
#include "solvers/heat/checks.hpp"
#include "solvers/heat/surface_area.hpp"

namespace quench::heat {

namespace {

// The deck's fields, as they are encoded and decoded.
constexpr ArrayArg kDeckTemperature = ArrayArg::field("temperature", kReal);
constexpr ArrayArg kDeckPeak = ArrayArg::field("decoded_peak", kReal);
constexpr ArrayArg kDeckLiquid = ArrayArg::field("liquid_fraction", kReal);

// The results of the diagnostics.
constexpr ResultName kColdest{"coldest"};
constexpr ResultName kHottest{"hottest"};
constexpr ResultName kTemperatures{"temperatures"};
constexpr ResultName kCells{"cells"};
constexpr ResultName kLeastConductivity{"least_conductivity"};
constexpr ResultName kMostConductivity{"most_conductivity"};
constexpr ResultName kLeastCapacity{"least_capacity"};
constexpr ResultName kBadFaces{"bad_faces"};
constexpr ResultName kFlows{"flow"};  // by face

}  // namespace

StageContext::StageContext(const HeatProblem& problem, std::size_t stage, Domain& domain,
                           FieldSet fields, const SavedState* saved)
    : problem_(problem),
      index_(stage),
      domain_(domain),
      fields_(std::move(fields)),
      balance_(cells_, model(), choose_options(saved), cache_),
      stiffness_varies_(balance_.stiffness.uses().scalars ||
                        depends_on(balance_.stiffness, reads_state)),
      stiffness_(prepare({{"heat_stiffness", {}, {max_of(kStiffness, balance_.stiffness)}}})) {
  if (balance_.reference != 0 || fields_.size() > 1) {
    // T = T(u) + reference, with the peak and the liquid fraction that go with it.
    KernelSpec spec{"heat_decode", {{kDeckTemperature, balance_.temperature + balance_.reference}}};
    if (keeps_peak()) spec.outputs.push_back({kDeckPeak, balance_.peak});
    if (problem.melts()) spec.outputs.push_back({kDeckLiquid, balance_.liquid_fraction});
    decoding_ = prepare({spec});
  }
  cache_.fill(domain);
  if (model().has_surface()) area_ = measure_surface(domain, cells_, model());
  if (!decoding_ || saved != nullptr) return;
  // u = u(T - reference, liquid fraction), in the field that has held T.
  const Expr melted = problem.melts() ? kDeckLiquid.re() : 0;
  prepare({{"heat_encode", {{kU, balance_.enthalpy.encode(kU.re() - balance_.reference, melted)}}}})
      .run(bindings({kDeckLiquid, liquid()}));
}

// In single precision, the reference temperature is the middle of the stage's initial range.
BalanceOptions StageContext::choose_options(const SavedState* saved) {
  BalanceOptions options{.keeps_peak = keeps_peak(), .measured_area = true};
  // The CPU streams an array faster than it gathers from a lookup table.
  if (domain_.backend().is_gpu())
    options.material_index = find_material_index(domain_, cells_, model());
  if (problem_.precision == Precision::kDouble) return options;
  if (saved != nullptr) {
    options.reference = saved->number("reference");
    return options;
  }
  const KernelSpec spec{
      "temperature_range", {}, {min_of(kColdest, kU.re()), max_of(kHottest, kU.re())}};
  const Results range = GridKernel(domain_, spec).run({kU, u()}).results();
  options.reference = static_cast<float>((range[kColdest] + range[kHottest]) / 2);
  return options;
}

Bindings StageContext::bindings(const Bindings& others) {
  return {{kU, u()}, {kPeak, peak()}, {kArea, area_}, others};
}

StencilKernel StageContext::prepare(StencilKernelSpec spec) {
  spec.map.cache = &cache_;
  return {domain_, std::move(spec), halos_};
}

FusedKernels StageContext::prepare_fused(const std::function<StencilKernelSpec(int)>& describe,
                                         int deepest) {
  deepest = std::min(deepest, problem_.execution.max_fused_steps);
  for (int axis = 0; axis < kAxes; ++axis) {
    const Index points = domain_.grid().points[axis];
    if (points > 1 && points < deepest) deepest = static_cast<int>(points);
  }
  FusedKernels kernels;
  for (int depth = std::max(deepest, 1); depth > 0; --depth) {
    // Few steps remain after the deepest kernel, so kernels of one and two steps suffice for them.
    if (!kernels.empty() && depth > 2) continue;
    StencilKernelSpec spec = describe(depth);
    for (int axis = 0; axis < kAxes; ++axis)
      spec.between_walls[axis] = cells_.has_box_face(2 * axis) ? domain_.grid().points[axis] : 0;
    if (depth == 1 || StencilKernel::gains_by_fusing(domain_, spec))
      kernels.emplace(depth, prepare(spec));
  }
  return kernels;
}

void StageContext::decode_into(Field& temperature, Field& peak) {
  decoding_.value().run(
      bindings({{kDeckTemperature, temperature}, {kDeckPeak, peak}, {kDeckLiquid, liquid()}}));
}

void StageContext::release_fields() {
  if (decoding_) decode_into(u(), peak());
}

RestartState StageContext::restart_state() {
  RestartState state{{{"u", &u()}}, {{"reference", &balance_.reference}}};
  if (keeps_peak()) state.fields[kFieldNames[kPeakTemperature]] = &peak();
  return state;
}

State StageContext::state() {
  if (!decoding_) return {fields_};
  State state{fields_, domain_.make_fields(keeps_peak() ? 2 : 1, kReal)};
  std::ranges::copy(pointers(state.copies), state.fields.begin());
  decode_into(state.copies.front(), keeps_peak() ? state.copies.back() : no_peak_);
  return state;
}

double StageContext::stiffness(const Clock& clock) {
  return stiffness_.run(bindings(clock)).results()[kStiffness];
}

// The range and the sum of T, the inflow through each face, and the extremes of the coefficients
// that can leave their ranges.
StencilKernel StageContext::prepare_diagnostics() {
  const FiniteVolumeBalance& b = balance_;
  Expr least_k = b.conductivity[0];
  Expr most_k = least_k;
  for (int axis = 1; axis < domain_.grid().dimensions && !model().is_isotropic; ++axis) {
    least_k = min(least_k, b.conductivity[axis]);
    most_k = max(most_k, b.conductivity[axis]);
  }
  // Conductivities that do not change were checked before the stage began.
  const bool k_changes = !std::ranges::all_of(
      model().conductivity, [](const Formula& k) { return is_static(k.value.re); });
  Reductions reductions =
      within(b.inside, {min_of(kColdest, b.temperature), max_of(kHottest, b.temperature),
                        sum_of(kTemperatures, b.temperature), sum_of(kCells, 1),
                        min_of(kLeastConductivity, k_changes ? least_k : 0),
                        max_of(kMostConductivity, k_changes ? most_k : 0),
                        min_of(kLeastCapacity, b.inverse_capacity),
                        sum_of(kBadFaces, b.resolved(faces_out_of_range(problem_, index_)))});
  for (int face = 0; face < kFaces; ++face)
    reductions.push_back(sum_of(kFlows[face], b.boundary_fluxes[face].inflow));
  return prepare({{"heat_diagnostics", {}, reductions}});
}

DiagnosticsRow StageContext::diagnose(const Clock& clock, bool checks_ranges) {
  // A conductivity such as T may dip below 0 by rounding.
  constexpr double kRounding = 1e-4;
  const Results results = diagnostics_.run(bindings(clock)).results();
  if (!std::isfinite(results[kTemperatures])) fail(clock, "T is no longer finite");
  const bool in_range = results[kLeastConductivity] >= -kRounding * results[kMostConductivity] &&
                        results[kLeastCapacity] > 0 && results[kBadFaces] == 0;
  if (checks_ranges && !in_range) fail(clock, "a coefficient has left its range");
  DiagnosticsRow row{{"T_min", results[kColdest] + balance_.reference},
                     {"T_max", results[kHottest] + balance_.reference},
                     {"T_mean", results[kTemperatures] / results[kCells] + balance_.reference}};
  for (int face = 0; face < kFaces; ++face) {
    if (!problem_.has_flow(index_, face)) continue;
    const double flow = results[kFlows[face]] * domain_.grid().cell_volume();
    if (!std::isfinite(flow)) fail(clock, flow_column(face) + " is no longer finite");
    row[flow_column(face)] = flow;
  }
  return row;
}

void StageContext::fail(const Clock& clock, const std::string& symptom) {
  const std::optional<std::string> cause =
      find_bad_coefficient(problem_, index_, domain_, clock, state());
  throw NumericalError(
      cause.value_or(fmt::format("{}: {} at t = {:g}", stage().origin, symptom, clock.time)) +
      ". Look for a thermal runaway, or a formula that does not hold that far");
}

}  // namespace quench::heat

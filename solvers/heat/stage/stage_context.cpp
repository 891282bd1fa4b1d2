#include "solvers/heat/stage/stage_context.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>

#include "kernels/formula/calculus.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/exec/grid_kernel.hpp"
#include "solvers/heat/averaging/staircase.hpp"
#include "solvers/heat/balance/material_rows.hpp"
#include "solvers/heat/balance/slanted_gradient.hpp"
#include "solvers/heat/stage/checks.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench::heat {

namespace {

// The deck's fields, as they are encoded and decoded.
constexpr ArrayArg kDeckTemperature = ArrayArg::field("temperature", kReal);
constexpr ArrayArg kDeckPeak = ArrayArg::field("decoded_peak", kReal);
constexpr ArrayArg kDeckLiquid = ArrayArg::field("liquid_fraction", kReal);

constexpr ArrayArg kFacePeakField = ArrayArg::field("face_peak", kReal);

constexpr ArrayArg kIntegratedChange = ArrayArg::field("integrated_change", kReal);
constexpr ScalarArg kScaleOfChange{"scale_of_change"};

constexpr ResultName kLeastOfState{"lowest"};
constexpr ResultName kMostOfState{"highest"};

// A checkpoint has this number if its u holds the heat of a CapacityTable. A run that resumes from
// any other checkpoint goes on without the table.
constexpr const char* kHasCapacityTable = "has_capacity_table";

// The range of the temperatures that the faces are held at, or else of their ambients.
Interval range_outside(const Model& model, const Stage& stage) {
  Interval held = Interval::none();
  Interval ambient = Interval::none();
  for (const Face& face : model.faces) {
    if (face.temperature) held = hull(held, range_in_box(face.temperature->value.re, stage, 0, 0));
    if (face.convection.value.re.is(0) && face.emissivity.value.re.is(0)) continue;
    ambient = hull(ambient, range_in_box(face.ambient.value.re, stage, 0, 0));
  }
  return held.is_empty() ? ambient : held;
}

Model as_saved(Model model, const SavedState* saved) {
  if (saved != nullptr && !saved->numbers_of().contains(kHasCapacityTable))
    model.capacity_table.reset();
  return model;
}

}  // namespace

StageContext::StageContext(const HeatProblem& problem, std::size_t stage, Model averaged,
                           Domain& domain, FieldSet fields, ByMember<HeatLedger> ledgers,
                           const SavedState* saved)
    : problem_(problem),
      index_(stage),
      domain_(domain),
      fields_(std::move(fields)),
      averaged_(as_saved(std::move(averaged), saved)),
      has_capacity_table_(averaged_.capacity_table),
      ledgers_(std::move(ledgers)),
      references_(choose_references(saved)),
      balance_(cells_, averaged_, choose_options(), cache_),
      stiffness_varies_(balance_.stiffness.uses().scalars ||
                        integrals().varies(balance_.stiffness) ||
                        depends_on(balance_.stiffness, reads_state)),
      stiffness_(prepare({{"heat_stiffness", {}, {max_of(kStiffness, balance_.stiffness)}}})) {
  if (!balance_.reference.is(0) || fields_.size() > 1 || has_capacity_table_) {
    // T = T(u) + reference, with the peak and the liquid fraction that go with it.
    KernelSpec spec{"heat_decode", {{kDeckTemperature, balance_.temperature + balance_.reference}}};
    if (keeps_peak()) spec.outputs.push_back({kDeckPeak, balance_.peak});
    if (problem.melts()) spec.outputs.push_back({kDeckLiquid, balance_.liquid_fraction});
    decoding_ = prepare({spec});
  }
  if (problem.keeps_face_peak) face_peak_ = prepare({describe_face_peak()});
  if (problem.has_slanted_gradient && averaged_.cuts.edges)
    links_ = prepare({SlantedGradient(balance_, averaged_, cells_).marking_links()});
  if (!problem.derived_variables.empty()) derived_ = prepare({describe_derived()});
  cache_.fill(domain);
  if (has_staircase(model())) area_ = measure_surface(domain, cells_, model());
  prepare_integrals();
  if (!decoding_ || saved != nullptr) return;
  // u = u(T - reference, liquid fraction), in the field that has held T.
  const Expr melted = problem.melts() ? kDeckLiquid.re() : 0;
  prepare({{"heat_encode", {{kU, balance_.enthalpy.encode(kU.re() - balance_.reference, melted)}}}})
      .run(bindings({kDeckLiquid, liquid()}));
  if (this->stage().evolves()) after_step(this->stage().clock_at(0));
}

// The integrals are taken once here, because a kernel can bind their results only after a first
// run. A steady state needs no later run.
void StageContext::prepare_integrals() {
  const Expr state = fma(kScaleOfChange, kIntegratedChange.re(), kU.re());
  averaged_.integrals.prepare([&](Reductions sums) -> Integrals::Round {
    for (NamedReduction& sum : sums)
      sum.term = at_state(balance_.resolved(cells_.at_centre(sum.term)), state);
    return [kernel = std::make_shared<StencilKernel>(prepare({{"heat_integrals", {}, sums}}))](
               const Bindings& given) -> Kernel& { return kernel->run(given); };
  });
  integrate(stage().clock_at(0));
}

void StageContext::integrate(const Bindings& clock, Field& change, double scale) {
  if (integrals().empty()) return;
  averaged_.integrals.run(
      {{kU, u()}, {kPeak, peak()}, {kIntegratedChange, change}, {kScaleOfChange, scale}, clock});
}

MaterialCodes StageContext::find_material_codes() {
  if (!domain_.grid().is_uniform()) return {};
  const std::optional<MaterialIndex> index = find_material_index(domain_, cells_, model());
  if (!index) return {};
  const CutCells& cuts = averaged_.cuts;
  if (!cuts.has_averaged_materials && cuts.volume_fraction.is_constant() &&
      cuts.mass_scaling.is_constant())
    return *index;
  // A steady state reads its coefficients too seldom to repay the search for rows.
  if (stage().is_stationary()) return {};
  std::optional<MaterialRows> rows =
      find_material_rows(domain_, cells_, model(), averaged_, *index);
  if (domain_.ranks().allreduce(rows ? 1 : 0, ReduceOp::kMin) == 0 || !rows) return {};
  return *std::move(rows);
}

// In single precision, the reference temperature is the middle of the stage's initial range. A
// steady state lies nearer to the temperatures outside, if there are any.
ByMember<double> StageContext::choose_references(const SavedState* saved) {
  const auto middle = [](double least, double most) -> double {
    return static_cast<float>((least + most) / 2);
  };
  if (problem_.precision == Precision::kDouble) return ByMember<double>(domain_.members());
  if (saved != nullptr) {
    return for_members(domain_.members(),
                       [&](Index member) { return saved->number("reference", member); });
  }
  if (stage().is_stationary()) {
    const Interval outside = range_outside(model(), stage());
    if (std::isfinite(outside.lower + outside.upper)) return {middle(outside.lower, outside.upper)};
  }
  const KernelSpec spec{
      "temperature_range", {}, {min_of(kLeastOfState, kU.re()), max_of(kMostOfState, kU.re())}};
  const Results ranges = GridKernel(domain_, spec).run({kU, u()}).results();
  return ranges.each(
      [&](const MemberResults& own) { return middle(own[kLeastOfState], own[kMostOfState]); });
}

BalanceOptions StageContext::choose_options() {
  BalanceOptions options{.reference = Expr::of_members(references_),
                         .keeps_peak = keeps_peak(),
                         .measured_area = true};
  // The CPU streams an array faster than it gathers from a lookup table.
  if (domain_.backend().is_gpu()) options.material_codes = find_material_codes();
  return options;
}

Bindings StageContext::bindings(const Bindings& others) {
  return {{kU, u()}, {kPeak, peak()},           {kArea, area_}, {kFacePeakField, face_peak()},
          others,    integrals().last_results()};
}

StencilKernel StageContext::prepare(StencilKernelSpec spec) {
  spec.map.cache = &cache_;
  return {domain_, std::move(spec), halos_};
}

FusedKernels StageContext::prepare_fused(const std::function<StencilKernelSpec(int)>& describe,
                                         int deepest) {
  deepest = integrals().varies() ? 1 : std::min(deepest, problem_.execution.max_fused_steps);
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
    // Ranks have their own cut cells, but must exchange halos at the same steps.
    const bool gains = depth == 1 || StencilKernel::gains_by_fusing(domain_, spec);
    if (domain_.ranks().allreduce(gains ? 1 : 0, ReduceOp::kMin) > 0)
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
  RestartState state{{{"u", &u()}}};
  for (double& reference : references_) state.add_member({{"reference", &reference}});
  if (keeps_peak()) state.fields[kFieldNames[kPeakTemperature]] = &peak();
  if (problem_.keeps_face_peak) state.fields[kFieldNames[kFacePeak]] = face_peak();
  if (has_capacity_table_) state.numbers[kHasCapacityTable] = &has_capacity_table_;
  RestartState own;
  for (auto& [base, offset, has_offset] : ledgers_)
    own.add_member(
        {{"heat_base", &base}, {"heat_offset", &offset}, {"has_heat_offset", &has_offset}});
  return state.add(own.made_optional());
}

// face_peak = max(face_peak, the hottest of the cell's open faces). A cell with none follows its
// own T.
KernelSpec StageContext::describe_face_peak() const {
  constexpr double kNone = -1e30;
  Expr hottest = kNone;
  for (int face = 0; face < averaged_.face_count(); ++face) {
    if (face < kSurface ? !problem_.is_ever_open(face) : balance_.surfaces.empty()) continue;
    const Expr& touches =
        face < kSurface ? cells_.edge(face) : balance_.surfaces[face - kSurface].area;
    hottest = max(hottest, select(touches, balance_.boundary_fluxes[face].temperature, kNone));
  }
  hottest = select(balance_.inside * less(kNone / 2, hottest), hottest, balance_.temperature);
  return {"heat_face_peak",
          {{kFacePeakField, max(kFacePeakField.re(), hottest + balance_.reference)}}};
}

void StageContext::after_step(const Clock& clock) {
  if (face_peak_) face_peak_->run(bindings(clock));
}

// dT/dt = dT/du du/dt, the flux, and the gradient -flux / conductivity.
KernelSpec StageContext::describe_derived() const {
  const Expr rate = balance_.rate_factor * balance_.scaled_rhs;
  Variables all(kNormal);
  all[kRate] = differential(balance_.temperature,
                            [&](const Expr& leaf) { return kU.is_loaded_by(leaf) ? rate : 0; });
  for (int axis = 0; axis < domain_.grid().dimensions; ++axis) {
    const std::optional<Expr>& section = averaged_.cuts.section_conductivity[axis];
    const Expr k = section ? balance_.resolved(*section) : balance_.conductivity[axis];
    all[along(kFlux, axis)] = balance_.flux[axis];
    all[along(kGradient, axis)] = select(balance_.inside * less(0, k), -balance_.flux[axis] / k, 0);
    if (!links_) continue;
    const SlantedGradient slanted(balance_, averaged_, cells_);
    all[along(kFlux, axis)] =
        slanted.near_edge_or(axis, -balance_.conductivity[axis], balance_.flux[axis]);
    all[along(kGradient, axis)] = slanted.near_edge_or(axis, 1, all[along(kGradient, axis)]);
  }
  KernelSpec spec{"heat_derived"};
  for (const VariableId id : problem_.derived_variables)
    spec.outputs.push_back({kState[std::ssize(spec.outputs)], all[id]});
  return spec;
}

State StageContext::deck_fields() {
  if (!decoding_) return {fields_};
  State state{fields_, domain_.make_fields(keeps_peak() ? 2 : 1, kReal)};
  state.copies.reserve(state.copies.size() + problem_.derived_variables.size());
  std::ranges::copy(pointers(state.copies), state.fields.begin());
  decode_into(state.copies.front(), keeps_peak() ? state.copies.back() : no_peak_);
  return state;
}

State StageContext::state(const Clock& clock) {
  State state = deck_fields();
  if (!derived_) return state;
  FieldSet derived;
  state.copies.reserve(state.copies.size() + problem_.derived_variables.size());
  for (std::size_t i = 0; i < problem_.derived_variables.size(); ++i)
    derived.push_back(&state.copies.emplace_back(domain_.make_field(kReal)));
  integrate(clock);
  std::vector<Field> links =
      domain_.make_fields(links_ ? SlantedGradient::work_fields(domain_.grid()) : 0, kReal);
  const Bindings all = bindings({{kState, derived}, {kLinks, pointers(links)}, clock});
  if (links_) links_->run(all);
  derived_->run(all);
  state.fields.insert(state.fields.end(), derived.begin(), derived.end());
  return state;
}

ByMember<double> StageContext::stiffnesses(const Clock& clock) {
  integrate(clock);
  return stiffness_.run(bindings(clock)).results().all(kStiffness);
}

void StageContext::fail(const Clock& clock, const std::string& symptom) {
  const std::optional<std::string> cause =
      find_bad_coefficient(problem_, index_, domain_, clock, deck_fields());
  throw NumericalError(
      cause.value_or(fmt::format("{}: {} at t = {:g}", stage().origin, symptom, clock.time)) +
      ". Look for a thermal runaway, or a formula that does not hold that far");
}

}  // namespace quench::heat

#include "solvers/heat/stage/checks.hpp"

#include <fmt/ranges.h>

#include "kernels/formula/calculus.hpp"
#include "solvers/averaging/separation.hpp"
#include "solvers/averaging/spatial_formula.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/heat/averaging/averaging.hpp"
#include "solvers/heat/averaging/staircase.hpp"
#include "solvers/heat/balance/finite_volume.hpp"
#include "solvers/problem/find_fault.hpp"

namespace quench::heat {

namespace {

// Places a stage's formulas in the cells where they apply.
struct PlacedModel {
  PlacedModel(const HeatProblem& problem, std::size_t stage)
      : model(problem.models[stage]),
        cells(problem.grid(stage), problem.stages[stage].boundaries),
        inside(cells.at_centre(model.inside())) {}

  // Nonzero in the solid's cells that touch that boundary face.
  [[nodiscard]] Expr touching(int face) const {
    if (face < kSurface) return inside * cells.edge(face);
    Expr faces = 0;
    for (int side = 0; side < kSurface; ++side) faces = faces + cells.exposure(inside, side);
    return faces;
  }

  [[nodiscard]] Expr in_solid(const Expr& expr) const {
    return select(inside, cells.at_centre(expr), 0);
  }
  // A face's formula in the cells that touch the face, and 0 elsewhere. On the solid's surface it
  // is taken at the cell's centre, with the normal of the staircase.
  [[nodiscard]] Expr on(int face, const Expr& expr) const {
    if (face < kSurface)
      return where(touching(face), cells.on_box_face(with_normal(expr, normal_of(face)), face), 0);
    const Expr own = cells.at_centre(select(equal(model.surface_number(), face), expr, 0));
    return where(
        touching(face),
        depends_on(own, is_normal) ? with_normal(own, staircase_normal(cells, inside)) : own, 0);
  }

  const Model& model;
  CellCoordinates cells;
  Expr inside;
};

// The ranges that the coefficients of boundary conditions must keep. A `slack` of 1 allows for the
// rounding and the undershoots of a run, and 0 allows for nothing.
std::vector<Fault> face_faults(const PlacedModel& placed, double slack) {
  const Model& model = placed.model;
  const double nearly_zero = -1e-6 * slack;
  const double coldest = model.absolute_zero - slack;
  const std::string below =
      fmt::format("below absolute zero (heat.absolute_zero is {:g})", model.absolute_zero);
  std::vector<Fault> faults;
  for (int number = 0; number < model.face_count(); ++number) {
    const Face& face = model.faces[number];
    const auto add = [&](const Expr& wrong, const std::string& what) {
      faults.push_back({placed.on(number, wrong), what});
    };
    const Expr& emissivity = face.emissivity.value.re;
    add(less(face.convection.value.re, nearly_zero), face.convection.origin + " is negative");
    add(less(emissivity, nearly_zero) + less(1 - nearly_zero, emissivity),
        face.emissivity.origin + " is not between 0 and 1");
    add(less(0, emissivity) * less(face.ambient.value.re, coldest),
        fmt::format("{} is {}", face.ambient.origin, below));
    add(less(0, emissivity) * less(Expr::variable(kTemperature), coldest),
        fmt::format("{}: the face radiates, but T is {}", face.emissivity.origin, below));
    const Formula& k = model.conductivity[number / 2 % kAxes];
    if (!face.temperature || !uses(k.value.re, kTemperature)) continue;
    add(less(with(k.value.re, kTemperature, face.temperature->value.re), nearly_zero),
        fmt::format("{}, at the temperature of {}, is negative", k.origin, face.name));
  }
  return faults;
}

// The ranges of all coefficients, in the solid and on its faces.
std::vector<Fault> range_faults(const PlacedModel& placed) {
  const Model& model = placed.model;
  std::vector<Fault> faults;
  const auto not_negative = [&](const Formula& formula) {
    faults.push_back({placed.in_solid(less(formula.value.re, 0)), formula.origin + " is negative"});
  };
  for (const Formula& k : model.distinct_conductivities()) not_negative(k);
  not_negative(model.capacity);
  faults.push_back(
      {placed.in_solid(equal(model.capacity.value.re, 0)), model.capacity.origin + " is zero"});
  if (const auto& melting = model.melting) {
    not_negative(melting->latent_heat);
    faults.push_back({placed.in_solid(less(melting->liquidus.value.re, melting->solidus.value.re)),
                      melting->liquidus.origin + ", the liquidus, is below the solidus"});
  }
  std::ranges::copy(face_faults(placed, 0), std::back_inserter(faults));
  return faults;
}

bool is_whole(const Block& sample, Domain& domain) {
  return domain.ranks().allreduce(sample.step != Index3{1, 1, 1} ? 1 : 0, ReduceOp::kMax) == 0;
}

// Throws if the deck's boundary conditions would act on nothing.
std::vector<Warning> check_solid(const PlacedModel& placed, Domain& domain, const Block& sample) {
  const Model& model = placed.model;
  const Face& surface = model.faces[kSurface];
  if (!model.solid) {
    if (surface.is_insulated() && model.face_count() == kSurface + 1) return {};
    throw InputError((surface.is_insulated() ? model.faces.back() : surface).origin +
                     ": there is no heat.solid, so this would act on nothing. Give the part, or "
                     "name the box's faces: x, x_min and so on");
  }
  if (!is_whole(sample, domain)) return {};  // a sample may miss a small solid
  constexpr ResultName kInside{"inside"};
  constexpr ResultName kTouches{"touches"};  // by face
  KernelSpec spec{"find_solid", {}, {max_of(kInside, placed.inside)}};
  for (int face = 0; face < model.face_count(); ++face)
    spec.reductions.push_back(max_of(kTouches[face], placed.touching(face)));
  const Results found = Kernel(domain, spec).run_on(sample, Clock{}).results();
  const std::string& origin = model.solid->origin;
  if (found[kInside] == 0)
    throw InputError(origin + " is empty: it is 0 at every point of the grid");
  std::vector<std::string> missed;
  bool acts = false;
  for (int face = 0; face < model.face_count(); ++face) {
    if (model.faces[face].is_insulated()) continue;
    acts |= found[kTouches[face]] > 0;
    if (found[kTouches[face]] == 0) missed.push_back(model.faces[face].name);
  }
  if (missed.empty()) return {};
  if (model.has_surface()) {
    // A surface may lie between the outermost centres and the box.
    const CellBoxes boxes(placed.cells.grid(), placed.cells.periodic());
    if (acts || (is_spatial(model.shape()) && SpatialFormula({model.shape()}, boxes).cuts_cells()))
      return {};
    throw InputError(fmt::format(
        "{}: the part fills the box, so it has no surface of its own and {} would act on nothing. "
        "Name the box's faces: x, x_min and so on",
        origin, (surface.is_insulated() ? model.faces.back() : surface).origin));
  }
  const std::string text = fmt::format(
      "{}: the part does not touch the box at {}, so no heat passes there, and its "
      "own surface is insulated. To cool or heat the part, set boundary.surface",
      origin, fmt::join(missed, ", "));
  if (!acts) throw InputError(text);
  return {{origin, text}};
}

void check_fixed_step(const Stage& stage, const PlacedModel& placed, Domain& domain,
                      const Block& sample) {
  if (stage.steps() == 0 || placed.model.method != Method::kEuler) return;
  // Averaging moves the limit, and the stepper then checks it.
  const Model planned = averaged_for_planning(placed.model, stage);
  if (planned.cuts.has_averaged_materials || !planned.integrals.empty()) return;
  CoefficientCache none = CoefficientCache::none(domain);
  const Expr stiffness =
      FiniteVolumeBalance(placed.cells, placed.model, {.keeps_peak = true}, none).stiffness;
  if (depends_on(stiffness, reads_state)) return;  // the stepper checks it
  Kernel largest(domain, KernelSpec{"heat_stiffness", {}, {max_of(kStiffness, stiffness)}});
  const double most = largest.run_on(sample, stage.clock_at(0)).results()[kStiffness];
  if (const auto message = unstable_step(stage, placed.model, most)) throw InputError(*message);
}

// Averaging refuses what the cells cannot follow. It is too slow to try ahead for every stage, so
// this tries it for those with other cells or another part than the stage before.
void check_later_cells(const HeatProblem& problem, std::size_t index, Domain& domain) {
  const Stage& stage = problem.stages[index];
  const Model& model = problem.models[index];
  if (!problem.has_new_grid(index) && are_same(model.shape(), problem.models[index - 1].shape()))
    return;
  PartMeans means({stage.grid, periodic_axes(stage.boundaries)}, domain.block());
  averaged(model, stage, means, domain);
}

}  // namespace

std::vector<Formula> placed_coefficients(const HeatProblem& problem, std::size_t stage) {
  const PlacedModel placed(problem, stage);
  std::vector<Formula> all;
  if (placed.model.solid) all.push_back(*placed.model.solid);
  for (const auto& [value, origin] : placed.model.volume_formulas()) {
    all.push_back({placed.in_solid(value.re), origin});
  }
  for (int face = 0; face < placed.model.face_count(); ++face) {
    for (const auto& [value, origin] : placed.model.faces[face].formulas()) {
      all.push_back({placed.on(face, value.re), origin});
    }
  }
  return all;
}

Expr faces_out_of_range(const HeatProblem& problem, std::size_t stage) {
  Expr count = 0;
  for (const Fault& fault : face_faults(PlacedModel(problem, stage), 1)) {
    if (!is_static(fault.where)) count = count + fault.where;
  }
  return count;
}

std::vector<Warning> check_stage(const HeatProblem& problem, std::size_t stage, Domain& domain,
                                 const Block& sample) {
  const PlacedModel placed(problem, stage);
  std::vector<Warning> warnings = check_solid(placed, domain, sample);
  std::vector<Fault> faults = range_faults(placed);
  std::erase_if(faults, [](const Fault& fault) { return fault.where.uses().data; });
  if (const auto message = find_fault(domain, faults, problem.stages[stage].clock_at(0), sample)) {
    throw InputError(*message);
  }
  check_fixed_step(problem.stages[stage], placed, domain, sample);
  if (stage > 0 && is_whole(sample, domain)) check_later_cells(problem, stage, domain);
  return warnings;
}

std::optional<std::string> find_bad_coefficient(const HeatProblem& problem, std::size_t stage,
                                                Domain& domain, const Clock& clock,
                                                const State& state) {
  std::vector<Fault> faults = range_faults(PlacedModel(problem, stage));
  for (const auto& [value, origin] : placed_coefficients(problem, stage)) {
    faults.push_back({non_finite(value.re), origin + " is not finite"});
  }
  std::erase_if(faults, [](const Fault& fault) {
    return is_static(fault.where) || fault.where.uses().integrals;
  });
  Rewriter resolve = resolver(problem.variables());
  for (Fault& fault : faults) {
    fault.where = resolve(select(non_finite(Expr::variable(kTemperature)), 0, fault.where));
  }
  return find_fault(domain, faults, clock, domain.block(),
                    state.bindings_in(domain, Layout::kPrimary));
}

std::optional<std::string> unstable_step(const Stage& stage, const Model& model, double stiffness) {
  constexpr double kPrintedPrecision = 1e-5;  // so that the limit in the message is accepted
  const double limit = 2 / stiffness;
  if (model.method != Method::kEuler || !(stage.dt() > limit * (1 + kPrintedPrecision))) {
    return std::nullopt;
  }
  return fmt::format(
      "{}: \"euler\" is unstable at dt = {:g}; the limit on this grid is {:.6g}. Use a smaller dt, "
      "leave it out, or use \"rkl2\"",
      model.dt_origin, stage.dt(), limit);
}

}  // namespace quench::heat

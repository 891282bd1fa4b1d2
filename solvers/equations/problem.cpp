#include "solvers/equations/problem.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "solvers/base/errors.hpp"
#include "solvers/equations/barriers.hpp"
#include "solvers/equations/batching.hpp"
#include "solvers/integrators/etdrk4_plan.hpp"
#include "solvers/integrators/stability_limit.hpp"
#include "solvers/integrators/von_neumann.hpp"
#include "solvers/mesh/coordinates.hpp"
#include "solvers/operators/coefficient_jumps.hpp"
#include "solvers/operators/seams.hpp"
#include "solvers/operators/stencil_formulas.hpp"
#include "solvers/problem/derived_fields.hpp"
#include "solvers/problem/find_fault.hpp"
#include "solvers/stage/integrals.hpp"

namespace quench::equations {

namespace {

// Throws an InputError unless the conditions without fields are finite on their faces.
void require_finite_boundary_values(const Stage& stage, const Model& model, Domain& domain,
                                    const Block& sample) {
  const CellCoordinates coordinates(stage.grid, stage.boundaries);
  std::vector<Fault> faults;
  for (const auto& [face, formula] : model.wall_formulas) {
    if (formula.value.uses().data) continue;
    const auto last = static_cast<double>(stage.grid.points[face / 2] - 1);
    const Expr given = coordinates.projected_on_face(formula.value.re + formula.value.im, face);
    faults.push_back({equal(Expr::index(face / 2), face % 2 * last) * non_finite(given),
                      formula.origin + " is not finite on the outer face of the cell"});
  }
  if (const auto message = find_fault(domain, faults, stage.clock_at(0), sample))
    throw InputError(*message);
}

// The rates, and the reciprocal of each coefficient of diffusion that jumps. Layers conduct in
// series, so a thin one that hardly counts in the coefficient may decide the flux.
std::vector<Formula> sampled_formulas(const Model& model) {
  constexpr double kBarrier = 1e30;
  std::vector<Formula> all = model.rates;
  for (const auto& [rate, origin] : model.rates) {
    for (const Expr& coefficient : jumping_diffusivities(rate)) {
      const Expr size = abs(Value(coefficient));
      all.push_back(
          {select(size, 1 / size, Expr(kBarrier)), origin + ", in the reciprocal of its D"});
    }
  }
  return all;
}

// A rate without its sources, which SpectralResolution weighs against the fields during the run.
Value without_sources(const Value& rate) {
  return rate.each_part(Rewriter([](const Expr& node) -> std::optional<Expr> {
    if (!node.uses().data) return 0;
    const Op op = node.op();
    if (op == Op::kAdd || op == Op::kSubtract || op == Op::kNegate) return std::nullopt;
    return node;
  }));
}

class EquationsStage final : public StageModel {
 public:
  EquationsStage(const EquationsProblem& problem, std::size_t index)
      : problem_(problem),
        stage_(problem.stages[index]),
        model_(problem.models[index]),
        system_(problem.system(index)) {}

  [[nodiscard]] Requirements requirements() const override {
    if (is_spectral()) return {Discretization::kSpectral};
    // The checks difference the rates without their given fluxes, which may reach further.
    Index3 halo = Rk4::halo(stage_.grid, system_);
    if (system_.scheme.conditions.has_walls(stage_.grid)) {
      const int reach = reach_on_stencil(system_.rates, stage_.grid, difference_scheme());
      std::ranges::transform(halo, system_.scheme.conditions.halo(stage_.grid, reach), halo.begin(),
                             std::ranges::max);
    }
    return {Discretization::kStencil, periodic_axes(stage_.boundaries), halo};
  }

  [[nodiscard]] Workspace workspace() const override {
    if (!is_spectral()) return Rk4::workspace(stage_, problem_.state_count(), problem_.precision);
    const Mesh whole(stage_.grid, Decomposition::in_slabs(stage_.grid.points, 1),
                     problem_.precision);
    return Etdrk4Plan(whole, stage_, system_).workspace(stage_);
  }

  [[nodiscard]] Index other_bytes(const Mesh& mesh) const override {
    return is_spectral() ? Etdrk4Plan(mesh, stage_, system_).other_bytes()
                         : Rk4::cache_bytes(mesh, system_);
  }

  [[nodiscard]] DifferenceScheme difference_scheme() const override {
    return system_.scheme.of_other_formulas();
  }

  [[nodiscard]] std::vector<std::string> describe() const override {
    if (!is_spectral()) return {Rk4::describe(model_.order)};
    std::vector<std::string> names(problem_.unknowns.size());
    std::ranges::transform(problem_.unknowns, names.begin(), &Unknown::name);
    std::vector<std::string> lines(names.size());
    for (int field = 0; field < problem_.fields(); ++field)
      lines[field] = spectral_split(stage_.grid, system_, field).describe(names, field);
    return lines;
  }

  [[nodiscard]] std::optional<std::string> step_advice() const override {
    return stability_advice(stage_, fastest_rate(stage_, model_, system_));
  }

  [[nodiscard]] bool can_batch() const override { return has_one_method(stage_, model_, system_); }

  [[nodiscard]] std::vector<Formula> coefficients() const override {
    return sampled_formulas(model_);
  }

  [[nodiscard]] std::vector<Formula> formulas_on_faces() const override {
    const CellCoordinates coordinates(stage_.grid, stage_.boundaries);
    std::vector<Formula> all;
    for (const auto& [face, formula] : model_.wall_formulas) {
      const auto on_face = [&](const Expr& part) {
        return coordinates.restricted_to_face(part, face);
      };
      all.push_back({formula.value.each_part(on_face), formula.origin});
    }
    return all;
  }

  [[nodiscard]] std::vector<Formula> dealiased_terms() const override {
    std::vector<Formula> all;
    if (!is_spectral() || !stage_.evolves()) return all;
    const std::vector<Series> series = series_of_fields(stage_.grid, system_);
    for (int field = 0; const auto& [rate, origin] : model_.rates) {
      if (series[field++].is_dealiased) all.push_back({without_sources(rate), origin});
    }
    return all;
  }

  [[nodiscard]] std::vector<Warning> check(Domain& domain, const Block& sample) const override {
    require_finite_boundary_values(stage_, model_, domain, sample);
    if (is_spectral()) require_no_barriers(domain, stage_, model_, sample);
    if (is_spectral() &&
        Etdrk4Plan(domain, stage_, system_).derived_fields().complex > DerivedFields::kMostFields) {
      throw InputError(
          fmt::format("{}: the nonlinear terms hold more than {} different derivatives; use method "
                      "= \"stencil\"",
                      stage_.origin, 2 * DerivedFields::kMostFields));
    }
    return {};
  }

 private:
  [[nodiscard]] bool is_spectral() const { return model_.method == Method::kSpectral; }

  const EquationsProblem& problem_;
  const Stage& stage_;
  const Model& model_;
  SemiDiscreteSystem system_;
};

}  // namespace

Value field_value(int number, bool complex) {
  const Expr re = Expr::variable(2 * number);
  return complex ? Value(re, Expr::variable(2 * number + 1)) : re;
}

Expr fastest_rate(const Stage& stage, const Model& model, const SemiDiscreteSystem& system) {
  if (model.method == Method::kStencil) return fastest_rate_of_differences(stage.grid, system);
  const double longest = stage.is_adaptive() ? stage.duration : stage.dt();
  return fastest_rate_of_spectral_rest(stage.grid, system, longest);
}

std::vector<Value> EquationsProblem::loads(std::size_t stage) const {
  std::vector<Value> all;
  all.reserve(unknowns.size());
  for (const Unknown& field : unknowns) {
    const Value load = kState.as(field.is_stored_complex())[std::ssize(all)].value();
    all.push_back(field.is_complex(stage) ? load : load.re);
  }
  return all;
}

Variables EquationsProblem::variables() const {
  Variables all;
  for (int field = 0; field < fields(); ++field) {
    const Value load = kState.as(unknowns[field].is_stored_complex())[field].value();
    all.insert(all.end(), {load.re, load.im});
  }
  return all;
}

SemiDiscreteSystem EquationsProblem::system(std::size_t stage) const {
  const Model& model = models[stage];
  const Boundaries& boundaries = stages[stage].boundaries;
  const AxisSet periodic = periodic_axes(boundaries);
  SemiDiscreteSystem result{
      {},
      {.order = model.order, .conditions = {boundaries, model.walls}, .of_rates = true},
      complex_fields()};
  Rewriter resolve = resolver(variables());
  // Noise would feed the shortest wave, which the wide stencil of dx(dx(u)) does not damp.
  const AxisSet compact = stages[stage].has_white_noise ? kAllAxes : kAllAxes & ~periodic;
  const auto prepared = [&](const Expr& part) {
    return model.method == Method::kSpectral ? without_ramps(resolve(part), grid(stage), periodic)
                                             : with_compact_pairs(resolve(part), compact);
  };
  for (int field = 0; field < fields(); ++field) {
    const Value rate = model.rates[field].value.each_part(prepared);
    result.rates.push_back(unknowns[field].is_complex(stage) ? Value(rate.re, rate.im) : rate.re);
    for (FaceCondition& wall : result.scheme.conditions.walls[field]) {
      if (wall.flux) wall.flux = wall.flux->each_part(resolve);
    }
  }
  return result;
}

std::unique_ptr<StageModel> EquationsProblem::stage_model(std::size_t stage) const {
  return std::make_unique<EquationsStage>(*this, stage);
}

// A field whose rate has no derivative may keep a jump, as a mask does. Its series would ring.
std::optional<Series> EquationsProblem::series_of(const std::string& name,
                                                  std::size_t stage) const {
  const auto field = std::ranges::find(unknowns, name, &Unknown::name) - unknowns.begin();
  if (field == fields() || models[stage].method != Method::kSpectral) return std::nullopt;
  const Expr rate = models[stage].rates[field].value.re + models[stage].rates[field].value.im;
  const bool is_smooth = stages[stage].starts_smooth && !may_jump(rate);
  if (!is_smooth && !(stages[stage].evolves() && has_other_operators(rate))) return std::nullopt;
  return series_of_fields(grid(stage), system(stage))[field];
}

std::vector<NamedFormula> EquationsProblem::state_fields() const {
  std::vector<NamedFormula> all;
  all.reserve(unknowns.size());
  for (int number = 0; const Unknown& field : unknowns)
    all.push_back({field.name, {field_value(number++, field.is_stored_complex()), field.name}});
  return all;
}

std::vector<std::string> EquationsProblem::columns() const {
  std::vector<std::string> names;
  for (const Unknown& field : unknowns)
    names.insert(names.end(), {field.name + "_min", field.name + "_max", field.name + "_mean"});
  return names;
}

std::vector<std::string> EquationsProblem::headline_columns() const {
  return {unknowns.front().name + "_min", unknowns.front().name + "_max"};
}

}  // namespace quench::equations

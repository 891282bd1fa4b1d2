#include "solvers/equations/problem.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "solvers/base/errors.hpp"
#include "solvers/equations/solver.hpp"
#include "solvers/integrators/compensated_sum.hpp"
#include "solvers/integrators/etdrk4.hpp"
#include "solvers/integrators/rk4_stability.hpp"
#include "solvers/problem/derived_fields.hpp"
#include "solvers/problem/find_fault.hpp"

namespace quench::equations {

using formula::Expr;
using formula::Value;

namespace {

void require_finite_walls(const Stage& stage, const Model& model, Domain& domain,
                          const Block& sample) {
  const CellCoordinates coordinates(stage.grid, stage.boundaries);
  std::vector<Fault> faults;
  for (const auto& [face, formula] : model.wall_formulas) {
    const auto last = static_cast<double>(stage.grid.points[face / 2] - 1);
    const Expr given = coordinates.on_face(formula.value.re + formula.value.im, face);
    faults.push_back({equal(Expr::index(face / 2), face % 2 * last) * non_finite(given),
                      formula.origin + " is not finite on the outer face of the cell"});
  }
  if (const auto message = find_fault(domain, faults, stage.clock_at(0), sample))
    throw InputError(*message);
}

}  // namespace

Value field_value(int number, bool complex) {
  const Expr re = Expr::variable(2 * number);
  return complex ? Value(re, Expr::variable(2 * number + 1)) : re;
}

std::vector<Value> EquationsProblem::loads(std::size_t stage) const {
  std::vector<Value> all;
  all.reserve(unknowns.size());
  for (int field = 0; field < fields(); ++field)
    all.push_back(Value::load(field, {unknowns[field].is_complex(stage)}));
  return all;
}

Variables EquationsProblem::variables() const {
  Variables all;
  for (int field = 0; field < fields(); ++field) {
    const Value load = Value::load(field, {unknowns[field].is_stored_complex()});
    all.insert(all.end(), {load.re, load.im});
  }
  return all;
}

SemiDiscreteSystem EquationsProblem::system(std::size_t stage) const {
  SemiDiscreteSystem result{{}, difference_scheme(stage)};
  formula::Rewriter resolve = resolver(variables());
  for (int field = 0; field < fields(); ++field) {
    const Value rate = models[stage].rates[field].value.each_part(resolve);
    result.rates.push_back(unknowns[field].is_complex(stage) ? Value(rate.re, rate.im) : rate.re);
  }
  return result;
}

DifferenceScheme EquationsProblem::difference_scheme(std::size_t stage) const {
  return {models[stage].order, {stages[stage].boundaries, models[stage].walls}};
}

Decomposition EquationsProblem::split(std::size_t stage, int offered_ranks) const {
  if (is_spectral(stage)) return Decomposition::in_slabs(grid(stage).points, offered_ranks);
  return Decomposition::in_blocks(
      grid(stage).points, offered_ranks, periodic_axes(stages[stage].boundaries),
      DerivedFields::halo(*this, stage, Rk4::halo(grid(stage), system(stage))));
}

ArrayType EquationsProblem::field_type(std::size_t stage) const {
  return {is_spectral(stage) || std::ranges::any_of(unknowns, &Unknown::is_stored_complex),
          precision};
}

std::vector<std::string> EquationsProblem::describe_method(std::size_t stage) const {
  if (!is_spectral(stage)) return {Rk4::describe(models[stage].order)};
  std::vector<std::string> names(unknowns.size());
  std::ranges::transform(unknowns, names.begin(), &Unknown::name);
  const std::vector<Value> rates = system(stage).rates;
  std::vector<std::string> lines;
  lines.reserve(rates.size());
  for (int field = 0; field < fields(); ++field)
    lines.push_back(LinearSplit(rates[field], field).describe(names, field));
  return lines;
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

std::vector<Formula> EquationsProblem::coefficients(std::size_t stage) const {
  return models[stage].rates;
}

int EquationsProblem::restart_fields(std::size_t /*stage*/) const {
  return fields() + Remainders::count(fields(), precision);
}

// A stencil's other arrays are free while the state is looked at.
int EquationsProblem::fields_needed(std::size_t stage) const {
  const int derived = DerivedFields::fields_needed(*this, stage, is_spectral(stage));
  if (!is_spectral(stage))
    return std::max(Rk4::kArraysOfField * fields(), restart_fields(stage) + derived);
  const Decomposition any = split(stage, 1);
  return restart_fields(stage) + derived +
         Etdrk4::Plan(stages[stage], system(stage).rates, any, precision).fields();
}

Index EquationsProblem::stage_bytes(std::size_t stage, const Decomposition& split) const {
  const Index cache =
      is_spectral(stage)
          ? Etdrk4::Plan(stages[stage], system(stage).rates, split, precision).cache.bytes()
          : Rk4::table_bytes(grid(stage), system(stage), split, precision);
  return Domain::bytes_for_fields(split, field_type(stage), fields_needed(stage)) + cache;
}

std::vector<Warning> EquationsProblem::check_stage(std::size_t stage, Domain& domain,
                                                   const Block& sample) const {
  require_finite_walls(stages[stage], models[stage], domain, sample);
  if (!is_spectral(stage)) return check_step(domain, stages[stage], system(stage), sample);
  if (Etdrk4::Plan(stages[stage], system(stage).rates, domain.split(), precision)
          .operators.fields() > DerivedFields::kMostFields) {
    throw InputError(fmt::format(
        "{}: the nonlinear terms hold more than {} different derivatives; use method = \"stencil\"",
        stages[stage].origin, 2 * DerivedFields::kMostFields));
  }
  return {};
}

std::vector<Formula> EquationsProblem::initial_formulas() const {
  return formulas_among(std::views::transform(unknowns, &Unknown::initial));
}

std::unique_ptr<Solver> EquationsProblem::make_solver(Domain& domain) const {
  return equations::make_solver(*this, domain);
}

}  // namespace quench::equations

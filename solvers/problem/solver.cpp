#include "solvers/problem/solver.hpp"

#include <algorithm>

#include "solvers/problem/derived_fields.hpp"
#include "solvers/problem/finite_check.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench {

Solver::Solver(const Problem& problem, Domain& domain)
    : problem_(problem), domain_(domain), state_fields_(problem.state_fields()) {
  domain.reserve_fields(problem.state_count());
  for (const bool complex : problem.complex_fields()) fields_.push_back(domain.make_field(complex));
  pointers_ = pointers(fields_);
}

int Solver::number_of(const std::string& field) const {
  return static_cast<int>(std::ranges::find(state_fields_, field, &NamedFormula::name) -
                          state_fields_.begin());
}

std::vector<NamedFormula> Solver::read_initial_state() {
  std::vector<NamedFormula> values;
  for (const auto& [name, own] : state_fields_) {
    const auto given = problem_.initial.find(name);
    if (given == problem_.initial.end()) continue;
    const auto* const file = std::get_if<ArrayFile>(&given->second);
    if (file != nullptr) read_field(domain_, *file, fields_[number_of(name)]);
    values.push_back({name, file != nullptr ? Formula{own.value, file->origin}
                                            : std::get<Formula>(given->second)});
  }
  return values;
}

void Solver::assign(const std::vector<NamedFormula>& changes, std::size_t stage,
                    std::span<const Expr> operators) {
  const auto [variables, state] =
      initial_derived_fields(domain_, problem_, stage, pointers_, operators);
  std::vector<Formula> formulas(changes.size());
  std::ranges::transform(changes, formulas.begin(), &NamedFormula::formula);
  if (checks_changes()) require_finite(domain_, formulas, problem_, stage, variables, state);
  KernelSpec spec{"assign"};
  Rewriter resolve = resolver(variables);
  for (const auto& [name, formula] : completed(changes, stage)) {
    const int number = number_of(name);
    const auto stored = [&](const Expr& part) { return resolve(part) / problem_.field_unit; };
    spec.outputs.push_back(
        {kState.as(fields_[number].is_complex())[number], formula.value.each_part(stored)});
  }
  GridKernel(domain_, spec).run({state.bindings(), problem_.stages[stage].clock_at(0)});
}

std::unique_ptr<Stepper> Solver::begin_stage(std::size_t stage) {
  end_stage();
  domain_.reserve_fields(problem_.fields_needed(stage));
  const Stage& given = problem_.stages[stage];
  if (!given.apply.empty()) {
    before_apply(stage);
    assign(given.apply, stage, given.operators_in_apply);
  }
  prepare_stage(stage);
  return make_stepper(stage, {});
}

std::unique_ptr<Stepper> Solver::resume_stage(std::size_t stage, const StartPoint& start) {
  end_stage();
  domain_.reserve_fields(problem_.fields_needed(stage));
  return make_stepper(stage, start);
}

RestartState Solver::restart_state() {
  end_stage();
  RestartState state;
  for (const NamedFormula& field : state_fields_)
    state.fields[field.name] = pointers_[number_of(field.name)];
  return state;
}

}  // namespace quench

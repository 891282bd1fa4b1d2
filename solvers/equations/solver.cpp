#include "solvers/equations/solver.hpp"

#include <algorithm>

#include "kernels/formula/calculus.hpp"
#include "solvers/equations/stepper.hpp"
#include "solvers/problem/derived_fields.hpp"
#include "solvers/problem/finite_check.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench::equations {

using formula::Expr;

namespace {

// Finite where all those parts of the rate are that have no operators.
Formula without_operators(const Formula& rate) {
  Expr faults = 0;
  formula::Rewriter visit([&](const Expr& node) -> std::optional<Expr> {
    if (node.uses().operators > 0) return std::nullopt;
    faults = faults + non_finite(node);
    return node;
  });
  static_cast<void>(rate.value.each_part(visit));
  return {select(faults, Expr(std::numeric_limits<double>::infinity()), 0), rate.origin};
}

class EquationsSolver final : public Solver {
 public:
  EquationsSolver(const EquationsProblem& problem, Domain& domain)
      : problem_(problem), domain_(domain) {
    domain.reserve_fields(problem.fields());
    fields_ = domain.make_fields(problem.fields());
  }

  void set_initial_state() override {
    std::vector<NamedFormula> values;
    for (int number = 0; const Unknown& field : problem_.unknowns) {
      if (const auto* file = std::get_if<ArrayFile>(&field.initial)) {
        read_field(domain_, *file, fields_[number]);
        values.push_back({field.name, {field_value(number, field.is_complex(0)), file->origin}});
      } else {
        values.push_back({field.name, std::get<Formula>(field.initial)});
      }
      ++number;
    }
    assign(values, 0, problem_.variables(), {pointers(fields_)});
  }

  std::vector<Warning> note_new_grid(std::size_t /*index*/,
                                     const DiagnosticsRow& /*before*/) override {
    return {};
  }

  std::unique_ptr<Stepper> begin_stage(std::size_t index) override {
    if (!problem_.stages[index].apply.empty()) {
      domain_.reserve_fields(problem_.fields_needed(index));
      const auto [variables, state] = StateBeforeStage(domain_, problem_, index, pointers(fields_),
                                                       problem_.stages[index].operators_in_apply);
      assign(problem_.stages[index].apply, index, variables, state);
    }
    if (problem_.stages[index].steps > 0) require_finite_rates(index);
    return resume_stage(index, {});
  }

  std::unique_ptr<Stepper> resume_stage(std::size_t index, const StartPoint& start_point) override {
    domain_.reserve_fields(problem_.fields_needed(index));
    return std::make_unique<EquationsStepper>(problem_, index, domain_, pointers(fields_),
                                              start_point);
  }

  RestartState restart_state() override { return restart_state_of(problem_, pointers(fields_)); }

 private:
  // Tries the whole of a rate that may have gaps, as far as the stage has the arrays to spare.
  void require_finite_rates(std::size_t index) {
    const Variables own = problem_.variables();
    const int spare =
        std::min(problem_.fields_needed(index) - problem_.fields(), DerivedFields::kMostFields);
    std::vector<Formula> tried;
    std::vector<Expr> whole;
    for (const Formula& rate : problem_.models[index].rates) {
      tried.push_back(without_operators(rate));
      const Expr sum = rate.value.re + rate.value.im;
      if (sum.uses().operators == 0 || !may_be_undefined(sum)) continue;
      whole.push_back(sum);
      if (DerivedFields::fields_for(whole, problem_, index, problem_.is_spectral(index)) > spare) {
        whole.pop_back();
        continue;
      }
      tried.push_back(
          {Expr::variable(static_cast<int>(own.size() + whole.size()) - 1), rate.origin});
    }
    domain_.reserve_fields(problem_.fields_needed(index));
    const auto [variables, state] =
        StateBeforeStage(domain_, problem_, index, pointers(fields_), whole);
    require_finite(domain_, tried, problem_, index, variables, state);
  }

  // All at once.
  void assign(std::span<const NamedFormula> changes, std::size_t index, const Variables& variables,
              const State& state) {
    PointwiseSpec spec = domain_.pointwise();
    formula::Rewriter resolve = resolver(variables);
    std::vector<Formula> formulas;
    for (const auto& [name, formula] : changes) {
      const auto field = std::ranges::find(problem_.unknowns, name, &Unknown::name);
      spec.outputs.push_back(
          {static_cast<int>(field - problem_.unknowns.begin()), formula.value.each_part(resolve)});
      formulas.push_back(formula);
    }
    require_finite(domain_, formulas, problem_, index, variables, state);
    GridKernel(domain_, spec).run(state.in_slots(), problem_.stages[index].clock_at(0));
  }

  const EquationsProblem& problem_;
  Domain& domain_;
  std::vector<Field> fields_;
};

}  // namespace

std::unique_ptr<Solver> make_solver(const EquationsProblem& problem, Domain& domain) {
  return std::make_unique<EquationsSolver>(problem, domain);
}

}  // namespace quench::equations

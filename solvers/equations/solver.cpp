// Holds the fields of a deck's own equations from stage to stage, and checks that their rates are
// finite.
#include "kernels/formula/calculus.hpp"
#include "solvers/equations/stepper.hpp"
#include "solvers/problem/derived_fields.hpp"
#include "solvers/problem/finite_check.hpp"

namespace quench::equations {

namespace {

// A formula that is finite wherever every part of the rate without derivatives is.
Formula without_operators(const Formula& rate) {
  Expr faults = 0;
  Rewriter visit([&](const Expr& node) -> std::optional<Expr> {
    if (node.uses().operators > 0) return std::nullopt;
    if (!node.uses().wavenumbers) faults = faults + non_finite(node);
    return node;
  });
  static_cast<void>(rate.value.each_part(visit));
  return {select(faults, Expr(std::numeric_limits<double>::infinity()), 0), rate.origin};
}

// A rate that is finite where this one is, with 1 for its noise.
Formula with_unit_noise(const Formula& rate) {
  return {rate.value.each_part(Rewriter([](const Expr& node) {
            return node.op() == Op::kWhiteNoise ? std::optional<Expr>(1) : std::nullopt;
          })),
          rate.origin};
}

class EquationsSolver final : public Solver {
 public:
  EquationsSolver(const EquationsProblem& problem, Domain& domain)
      : Solver(problem, domain), problem_(problem) {}

 private:
  std::unique_ptr<Stepper> make_stepper(std::size_t index, const StartPoint& start) override {
    return equations::make_stepper(problem_, index, domain(), fields(), Solver::restart_state(),
                                   start);
  }

  // Requires finite rates. A rate that may be undefined is tried whole, as far as the stage
  // has the fields to spare for its derivatives.
  void prepare_stage(std::size_t index) override {
    if (!problem_.stages[index].evolves()) return;
    const Variables own = problem_.variables();
    const FieldCount reserved = problem_.fields_needed(index);
    const auto fits = [&](FieldCount derived) {
      const FieldCount needed = problem_.state_count() + derived;
      return needed.real <= reserved.real && needed.complex <= reserved.complex &&
             derived.real + derived.complex <= DerivedFields::kMostFields;
    };
    std::vector<Formula> tried;
    std::vector<Expr> whole;
    for (const Formula& given : problem_.models[index].rates) {
      const Formula rate = with_unit_noise(given);
      tried.push_back(without_operators(rate));
      const Expr sum = rate.value.re + rate.value.im;
      if (sum.uses().operators == 0 || !may_be_undefined(sum)) continue;
      whole.push_back(sum);
      if (!fits(DerivedFields::fields_for(whole, problem_, index))) {
        whole.pop_back();
        continue;
      }
      tried.push_back(
          {Expr::variable(static_cast<int>(own.size() + whole.size()) - 1), rate.origin});
    }
    const auto [variables, state] =
        initial_derived_fields(domain(), problem_, index, fields(), whole);
    require_finite(domain(), tried, problem_, index, variables, state);
  }

  const EquationsProblem& problem_;
};

}  // namespace

std::unique_ptr<Solver> EquationsProblem::make_solver(Domain& domain) const {
  return std::make_unique<EquationsSolver>(*this, domain);
}

}  // namespace quench::equations

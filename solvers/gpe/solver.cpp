#include "solvers/gpe/solver.hpp"

#include <cmath>

#include "solvers/errors.hpp"
#include "solvers/field_transfer.hpp"
#include "solvers/finite_check.hpp"
#include "solvers/gpe/first_guess.hpp"
#include "solvers/gpe/ground_state.hpp"
#include "solvers/gpe/split_step.hpp"

namespace quench::gpe {

using formula::Value;

namespace {

class GpeSolver final : public Solver {
 public:
  GpeSolver(const GpeProblem& problem, Domain& domain) : problem_(problem), domain_(domain) {
    domain.reserve_fields(1);
    psi_ = domain.make_field();
  }

  void set_initial_state() override {
    domain_.reserve_fields(fields_needed(problem_.stages.front()));
    const Clock clock = problem_.stages.front().clock_at(0);
    std::string origin = "the solver's first guess";
    if (const auto* formula = std::get_if<Formula>(&problem_.initial.psi)) {
      origin = formula->origin;
      assign(formula->value, clock);
    } else if (const auto* file = std::get_if<ArrayFile>(&problem_.initial.psi)) {
      origin = file->origin;
      read_field(domain_, *file, psi_);
    } else {
      make_first_guess(domain_, hamiltonian(0), clock, psi_);
    }
    const double norm = usable_norm(origin, clock, Failure::kInput);
    if (const std::optional<double> wanted = problem_.initial.norm) {
      assign(Value(formula::Expr::scalar(0)) * domain_.field(0),
             std::array{std::sqrt(*wanted) / std::sqrt(norm)});
      usable_norm(origin + ", once scaled to gpe.norm,", clock, Failure::kInput);
    }
  }

  std::unique_ptr<Stepper> begin_stage(std::size_t index) override {
    const Stage& stage = problem_.stages[index];
    for (const auto& [field, formula] : stage.apply) {
      assign(formula.value, stage.clock_at(0));
      usable_norm(formula.origin, stage.clock_at(0),
                  index == 0 ? Failure::kInput : Failure::kNumerical);
    }
    return resume_stage(index, {});
  }

  std::unique_ptr<Stepper> resume_stage(std::size_t index, const Onset& onset) override {
    const Stage& stage = problem_.stages[index];
    domain_.reserve_fields(fields_needed(stage));
    if (stage.is_solve()) {
      return std::make_unique<GroundState>(domain_, hamiltonian(index), stage, psi_, onset);
    }
    return std::make_unique<SplitStep>(domain_, hamiltonian(index), stage, psi_, onset);
  }

  Memory memory() override { return {{{"psi", &psi_}}}; }

 private:
  [[nodiscard]] Hamiltonian hamiltonian(std::size_t stage) const {
    return {problem_.grid, problem_.stages[stage].boundaries, problem_.models[stage]};
  }

  void assign(const Value& value, std::span<const double> scalars) {
    PointwiseSpec spec = domain_.pointwise();
    spec.outputs = {{0, value.each_part(resolver(problem_.variables()))}};
    Pass(domain_, spec).run({&psi_}, scalars);
  }

  // The norm of psi, which `origin` has just set. Throws unless it is finite and positive.
  double usable_norm(const std::string& origin, const Clock& clock, Failure failure) {
    PointwiseSpec spec = domain_.pointwise();
    spec.reductions = sums({abs_squared(domain_.field(0))});
    const double norm =
        Pass(domain_, spec).run({&psi_}).totals().front() * domain_.grid().cell_volume();
    if (norm == 0) throw SharedError(failure, origin + " is zero everywhere");
    if (std::isnormal(norm)) return norm;
    if (std::isfinite(norm)) throw SharedError(failure, origin + " is all but zero everywhere");
    const Formula psi{fields().at("psi"), origin};
    throw SharedError(failure,
                      find_non_finite(domain_, {&psi, 1}, clock, problem_.variables(), {{&psi_}})
                          .value_or(origin + " is too large: its norm is not finite"));
  }

  const GpeProblem& problem_;
  Domain& domain_;
  Field psi_;
};

}  // namespace

int fields_needed(const Stage& stage) {
  return stage.is_solve() ? GroundState::kFields : SplitStep::kFields;
}

std::unique_ptr<Solver> make_solver(const GpeProblem& problem, Domain& domain) {
  return std::make_unique<GpeSolver>(problem, domain);
}

}  // namespace quench::gpe

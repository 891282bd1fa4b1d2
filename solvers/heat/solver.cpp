#include "solvers/heat/solver.hpp"

#include <algorithm>

#include "solvers/base/errors.hpp"
#include "solvers/heat/checks.hpp"
#include "solvers/heat/euler.hpp"
#include "solvers/heat/rkl2.hpp"
#include "solvers/heat/steady_state.hpp"
#include "solvers/problem/derived_fields.hpp"
#include "solvers/problem/finite_check.hpp"
#include "solvers/stage/host_transfer.hpp"

namespace quench::heat {

using formula::Expr;

namespace {

class HeatSolver final : public Solver {
 public:
  HeatSolver(const HeatProblem& problem, Domain& domain)
      : problem_(problem), domain_(domain), stored_(problem.stored_variables()) {
    domain.reserve_fields(static_cast<int>(stored_.size()));
    fields_.temperature = domain.make_field();
    if (problem.keeps_peak) fields_.peak = domain.make_field();
    if (problem.melts()) fields_.liquid_fraction = domain.make_field();
  }

  void set_initial_state() override {
    std::vector<NamedFormula> values;
    for (std::size_t slot = 0; slot < stored_.size(); ++slot) {
      const VariableId id = stored_[slot];
      Formula value{id == kPeakTemperature ? -std::numeric_limits<float>::max() : 0.0, "[initial]"};
      if (const auto* formula = std::get_if<Formula>(&problem_.initial[id])) value = *formula;
      if (const auto* file = std::get_if<ArrayFile>(&problem_.initial[id])) {
        read_field(domain_, *file, *fields_.all()[slot]);
        value = {Expr::variable(id), file->origin};
      }
      values.push_back({kFieldNames[id], value});
    }
    assign(values, 0, problem_.variables(), {fields_.all()});
  }

  std::vector<Warning> note_new_grid(std::size_t index, const DiagnosticsRow& /*before*/) override {
    assign({}, index, problem_.variables(), {fields_.all()});
    return {};
  }

  std::unique_ptr<Stepper> begin_stage(std::size_t index) override {
    const Stage& stage = problem_.stages[index];
    end_stage();
    if (!stage.apply.empty()) {
      domain_.reserve_fields(problem_.fields_needed(index));
      const auto [variables, state] =
          StateBeforeStage(domain_, problem_, index, fields_.all(), stage.operators_in_apply);
      assign(stage.apply, index, variables, state);
    }
    if (index == 0) {
      const auto fault =
          find_bad_coefficient(problem_, 0, domain_, stage.clock_at(0), {fields_.all()});
      if (fault) throw InputError(*fault);
    }
    return resume_stage(index, {});
  }

  std::unique_ptr<Stepper> resume_stage(std::size_t index, const StartPoint& start_point) override {
    end_stage();
    domain_.reserve_fields(problem_.fields_needed(index));
    StageContext& context = context_.emplace(problem_, index, domain_, fields_, start_point.saved);
    if (problem_.stages[index].is_stationary())
      return std::make_unique<SteadyState>(context, start_point);
    if (context.model().method == Method::kEuler)
      return std::make_unique<Euler>(context, start_point);
    return std::make_unique<Rkl2>(context, start_point);
  }

  RestartState restart_state() override {
    end_stage();
    RestartState memory;
    for (std::size_t slot = 0; slot < stored_.size(); ++slot) {
      memory.fields[kFieldNames[stored_[slot]]] = fields_.all()[slot];
    }
    return memory;
  }

 private:
  void end_stage() {
    if (context_) context_->release_fields();
    context_.reset();
  }

  // Changes the named fields at once, and makes the peak and the liquid fraction agree with T.
  void assign(const std::vector<NamedFormula>& changes, std::size_t index,
              const Variables& variables, const State& state) {
    const Stage& stage = problem_.stages[index];
    std::array<Expr, kFieldNames.size()> values;
    for (const VariableId id : stored_) values[id] = Expr::variable(id);
    std::vector<Formula> formulas;
    for (const auto& [name, formula] : changes) {
      values.at(std::ranges::find(kFieldNames, name) - kFieldNames.begin()) = formula.value.re;
      formulas.push_back(formula);
    }
    require_finite(domain_, formulas, problem_, index, variables, state);

    CoefficientCache none =
        CoefficientCache::none(domain_.grid(), domain_.split(), domain_.precision());
    const Enthalpy enthalpy(Cells(domain_.grid(), stage.boundaries), problem_.models[index], 0,
                            none);
    values[kPeakTemperature] = max(values[kPeakTemperature], values[kTemperature]);
    values[kLiquidFraction] =
        enthalpy.liquid_at(values[kTemperature], clamp(values[kLiquidFraction], 0, 1));
    formula::Rewriter resolve = resolver(variables);
    PointwiseSpec spec = domain_.pointwise();
    for (int slot = 0; slot < std::ssize(stored_); ++slot) {
      spec.outputs.push_back({slot, resolve(values[stored_[slot]])});
    }
    GridKernel(domain_, spec).run(state.in_slots(), stage.clock_at(0));
  }

  const HeatProblem& problem_;
  Domain& domain_;
  std::vector<VariableId> stored_;
  Fields fields_;
  std::optional<StageContext> context_;
};

}  // namespace

std::unique_ptr<Solver> make_solver(const HeatProblem& problem, Domain& domain) {
  return std::make_unique<HeatSolver>(problem, domain);
}

}  // namespace quench::heat

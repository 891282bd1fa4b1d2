// Holds the temperature from stage to stage, and makes each stage's context and stepper.
#include <algorithm>

#include "solvers/base/errors.hpp"
#include "solvers/heat/checks.hpp"
#include "solvers/heat/steppers.hpp"

namespace quench::heat {

namespace {

class HeatSolver final : public Solver {
 public:
  HeatSolver(const HeatProblem& problem, Domain& domain)
      : Solver(problem, domain), problem_(problem) {}

  // A peak that is not given starts as the lowest float, which completed() raises to T.
  void set_initial_state() override {
    std::vector<NamedFormula> values = read_initial_state();
    for (const VariableId id : problem_.stored_variables()) {
      if (problem_.initial.contains(kFieldNames[id])) continue;
      const double value = id == kPeakTemperature ? -std::numeric_limits<float>::max() : 0.0;
      values.push_back({kFieldNames[id], {value, "[initial]"}});
    }
    assign(values, 0);
  }

  std::vector<Finding> note_new_grid(std::size_t index, const DiagnosticsRow& /*before*/,
                                     Numbers& /*check_memory*/) override {
    assign({}, index);
    return {};
  }

 private:
  void end_stage() override {
    if (context_) context_->release_fields();
    context_.reset();
  }

  // Makes the peak and the liquid fraction agree with T.
  [[nodiscard]] std::vector<NamedFormula> completed(std::vector<NamedFormula> changes,
                                                    std::size_t index) const override {
    std::array<Expr, kFieldNames.size()> values;
    for (const VariableId id : problem_.stored_variables()) values[id] = Expr::variable(id);
    for (const auto& [name, formula] : changes)
      values.at(std::ranges::find(kFieldNames, name) - kFieldNames.begin()) = formula.value.re;
    CoefficientCache none = CoefficientCache::none(domain());
    const Enthalpy enthalpy(CellCoordinates(domain().grid(), problem_.stages[index].boundaries),
                            problem_.models[index], 0, none);
    values[kPeakTemperature] = max(values[kPeakTemperature], values[kTemperature]);
    values[kLiquidFraction] =
        enthalpy.liquid_at(values[kTemperature], clamp(values[kLiquidFraction], 0, 1));
    changes.clear();
    for (const VariableId id : problem_.stored_variables())
      changes.push_back({kFieldNames[id], {values[id], ""}});
    return changes;
  }

  void prepare_stage(std::size_t index) override {
    if (index > 0) return;
    const auto fault =
        find_bad_coefficient(problem_, 0, domain(), problem_.stages[0].clock_at(0), {fields()});
    if (fault) throw InputError(*fault);
  }

  std::unique_ptr<Stepper> make_stepper(std::size_t index, const StartPoint& start) override {
    StageContext& context = context_.emplace(problem_, index, domain(), fields(), start.saved);
    return recipe_of(problem_, index).make(context, start);
  }

  const HeatProblem& problem_;
  std::optional<StageContext> context_;
};

}  // namespace

std::unique_ptr<Solver> HeatProblem::make_solver(Domain& domain) const {
  return std::make_unique<HeatSolver>(*this, domain);
}

}  // namespace quench::heat

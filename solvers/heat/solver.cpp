// Holds the temperature from stage to stage, and makes each stage's context and stepper.
#include <algorithm>

#include "solvers/averaging/separation.hpp"
#include "solvers/base/errors.hpp"
#include "solvers/heat/averaging/averaging.hpp"
#include "solvers/heat/heat_remap.hpp"
#include "solvers/heat/stage/checks.hpp"
#include "solvers/heat/stage/steppers.hpp"

namespace quench::heat {

namespace {

class HeatSolver final : public Solver, public ConservingSolver {
 public:
  HeatSolver(const HeatProblem& problem, Domain& domain)
      : Solver(problem, domain), problem_(problem), stored_heat_(domain.members()) {}

  // A peak that is not given starts as the lowest float, which completed() raises to T.
  void set_initial_state() override {
    std::vector<NamedFormula> values = read_initial_state();
    for (const VariableId id : problem_.stored_variables()) {
      if (problem_.initial.contains(kFieldNames[id]) || id == kFacePeak) continue;
      const double value = id == kPeakTemperature ? -std::numeric_limits<float>::max() : 0.0;
      values.push_back({kFieldNames[id], {value, "[initial]"}});
    }
    assign(values, 0);
    std::ranges::fill(stored_heat_, 0);
  }

  void carry_on_from(std::span<const DiagnosticsRow> last) override {
    for (std::size_t member = 0; member < last.size(); ++member) {
      if (last[member].contains(kStoredHeatColumn))
        stored_heat_.at(member) = last[member].at(kStoredHeatColumn);
    }
  }

  std::vector<Finding> note_new_grid(std::size_t index, const DiagnosticsRow& /*before*/,
                                     Numbers& /*check_memory*/) override {
    assign({}, index);
    return {};
  }

  Handover hand_over(std::size_t index) override {
    end_stage();
    const Model& model = problem_.models[index];
    if (model.capacity.value.re.is_constant() && !model.melting && !model.solid) return {};
    return hand_over_heat(on_grid(index, averaged_model(index)));
  }

  // The grid changes first, and then whatever the stage sets. Another box is another part, whose
  // heat cannot be compared.
  void take_over(std::size_t index, const Numbers& numbers, const Handover::Remap& remap) override {
    const Grid& before = problem_.grid(index - 1);
    const Grid& grid = domain().grid();
    const bool is_same_box = before.lower == grid.lower && before.upper == grid.upper;
    const Model model =
        problem_.models[index].has_new_materials ? earlier_materials(index) : averaged_model(index);
    take_over_heat(on_grid(index, model), numbers, remap, is_same_box);
    std::optional<double>& stored = stored_heat_.front();
    if (is_same_box && stored) *stored += heat_gained(on_grid(index, model), numbers);
  }

 private:
  [[nodiscard]] HeatOnGrid on_grid(std::size_t index, const Model& model) const {
    return {problem_, problem_.stages[index], model, domain(), fields()};
  }

  // Collective. What stores heat in the stage before, as the cells of this one see it.
  [[nodiscard]] Model earlier_materials(std::size_t index) const {
    const Model& earlier = problem_.models[index - 1];
    Stage stage = problem_.stages[index];
    stage.observables = {};
    stage.checks.thresholds = {};
    Model model;
    model.capacity = earlier.capacity;
    model.melting = earlier.melting;
    model.solid = earlier.solid;
    model.part = part_of(model.shape(), stage.grid);
    PartMeans means({stage.grid, periodic_axes(stage.boundaries)}, domain().block());
    return averaged(model, stage, means, domain());
  }

  void end_stage() override {
    if (!context_) return;
    stored_heat_ = context_->stored_heat(context_->stage().clock_at(context_->stage().end()));
    context_->release_fields();
    context_.reset();
  }

  // Collective. The stage's model as the cells see it.
  const Model& averaged_model(std::size_t index) const {
    if (averaged_ && averaged_index_ == index) return *averaged_;
    const Stage& stage = problem_.stages[index];
    const CellBoxes cells(stage.grid, periodic_axes(stage.boundaries));
    if (!means_ || means_->cells() != cells) means_.emplace(cells, domain().block());
    averaged_index_ = index;
    return averaged_.emplace(averaged(problem_.models[index], stage, *means_, domain()));
  }

  // Measures the heat that the fields hold, which is what the run has stored so far.
  ByMember<HeatLedger> open_ledgers(std::size_t index) {
    const HeatOnGrid state = on_grid(index, averaged_model(index));
    const ByMember<double> bases = base_temperatures(state);
    const ByMember<double> held = heat_above(state, Expr::of_members(bases));
    return for_members(domain().members(), [&](Index member) {
      const std::optional<double>& stored = stored_heat_[member];
      return HeatLedger{bases[member], stored.value_or(0) - held[member], stored.has_value()};
    });
  }

  void before_apply(std::size_t index) override { ledgers_ = open_ledgers(index); }

  // Makes the peak and the liquid fraction agree with T.
  [[nodiscard]] std::vector<NamedFormula> completed(std::vector<NamedFormula> changes,
                                                    std::size_t index) const override {
    std::array<Expr, kFieldNames.size()> values;
    for (const VariableId id : problem_.stored_variables()) values[id] = Expr::variable(id);
    const auto is_changed = [&](VariableId id) {
      return std::ranges::count(changes, kFieldNames[id], &NamedFormula::name) > 0;
    };
    for (const auto& [name, formula] : changes)
      values.at(std::ranges::find(kFieldNames, name) - kFieldNames.begin()) = formula.value.re;
    const Model& model = averaged_model(index);
    if (is_changed(kTemperature) && coordinates_in(values[kTemperature]) != 0)
      values[kTemperature] =
          averaged_temperature({values[kTemperature], ""}, problem_.models[index],
                               problem_.stages[index], means_.value(), domain());
    // Faces start from the peaks of their cells, unless a file has their own.
    if (!is_changed(kFacePeak) && is_changed(kPeakTemperature))
      values[kFacePeak] = values[kPeakTemperature];
    if (!is_changed(kFacePeak) && (is_changed(kTemperature) || is_changed(kPeakTemperature)))
      values[kFacePeak] = max(values[kFacePeak], values[kTemperature]);
    CoefficientCache none = CoefficientCache::none(domain());
    const Enthalpy enthalpy(CellCoordinates(domain().grid(), problem_.stages[index].boundaries),
                            model, 0, none);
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
    if (ledgers_.empty() && start.saved == nullptr) ledgers_ = open_ledgers(index);
    ledgers_.resize(domain().members());
    StageContext& context = context_.emplace(problem_, index, averaged_model(index), domain(),
                                             fields(), std::exchange(ledgers_, {}), start.saved);
    return recipe_of(problem_, index).make(context, start);
  }

  const HeatProblem& problem_;
  std::optional<StageContext> context_;
  ByMember<std::optional<double>> stored_heat_;  // between stages
  ByMember<HeatLedger> ledgers_;  // of a stage that has begun, until it has its context
  // Averaging is costly, so its results are kept.
  mutable std::optional<PartMeans> means_;
  mutable std::optional<Model> averaged_;
  mutable std::size_t averaged_index_ = 0;
};

}  // namespace

std::unique_ptr<Solver> HeatProblem::make_solver(Domain& domain) const {
  return std::make_unique<HeatSolver>(*this, domain);
}

}  // namespace quench::heat

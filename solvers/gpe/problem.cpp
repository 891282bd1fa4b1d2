#include "solvers/gpe/problem.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "solvers/gpe/checks.hpp"
#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/evolution/split_step.hpp"
#include "solvers/gpe/evolution/stencil_step.hpp"
#include "solvers/gpe/evolution/traffic.hpp"
#include "solvers/gpe/ground_state/ground_state.hpp"
#include "solvers/gpe/modes/modes_stage.hpp"
#include "solvers/integrators/stability_limit.hpp"
#include "solvers/integrators/von_neumann.hpp"
#include "solvers/stage/formula_range.hpp"
#include "solvers/stage/variants.hpp"

namespace quench::gpe {

namespace {

// Whether all members take the same kind of step, with the same checks. The host reads some
// coefficients as plain numbers, and the presence of others changes how a step is split.
bool has_one_method(const Model& model) {
  std::vector read_by_host{model.rotation, model.damping, model.nonlocal};
  if (model.dipolar) {
    for (const std::vector<Formula>& row : model.dipolar->strength)
      std::ranges::copy(row, std::back_inserter(read_by_host));
    std::ranges::copy(model.dipolar->direction, std::back_inserter(read_by_host));
  }
  if (std::ranges::any_of(parts_of(read_by_host),
                          [](const Expr& part) { return part.uses().members; }))
    return false;
  std::vector<Formula> switches = model.loss;
  switches.push_back(model.temperature);
  if (model.has_loss() || !real(model.damping).is(0) || model.holds_norm ||
      model.has_long_range() || model.components() > 2) {
    switches.push_back(model.spin_exchange);
    for (const std::vector<Formula>& row : model.coupling)
      std::ranges::copy(row, std::back_inserter(switches));
  }
  return std::ranges::none_of(
      switches, [](const Formula& formula) { return vanishes_for_some(parts_of({&formula, 1})); });
}

class GpeStage final : public StageModel {
 public:
  GpeStage(const Stage& stage, const Model& given, const Model& solved, Precision precision)
      : stage_(stage), model_(given), solved_(solved), precision_(precision) {}

  [[nodiscard]] Requirements requirements() const override {
    if (model_.halo)
      return {Discretization::kSpectral, periodic_axes(stage_.boundaries), model_.halo->depth};
    if (!is_stencil()) return {Discretization::kSpectral};
    return {Discretization::kStencil, periodic_axes(stage_.boundaries),
            Rk4::halo(stage_.grid, stencil_system(stage_, model_))};
  }

  [[nodiscard]] Workspace workspace() const override {
    if (stage_.finds_modes()) return modes_workspace(stage_, model_);
    if (stage_.relaxes()) return GroundState::workspace(stage_, model_);
    return is_stencil() ? Rk4::workspace(stage_, {.complex = model_.components()}, precision_)
                        : SplitStep::workspace(stage_, model_);
  }

  [[nodiscard]] Index other_bytes(const Mesh& mesh) const override {
    if (is_stencil()) return Rk4::cache_bytes(mesh, stencil_system(stage_, solved_));
    // Planning adds the method's cached coefficients, without allocating them.
    Hamiltonian hamiltonian(stage_, solved_, mesh);
    if (stage_.is_stationary()) {
      GroundStateKernels::plan(hamiltonian);
    } else {
      SplitStep::plan(hamiltonian, stage_);
    }
    const bool has_table = model_.dipolar && model_.dipolar->is_tabulated();
    return hamiltonian.cache.bytes() +
           (has_table ? DipolarTable::filling_bytes(stage_.grid, *model_.dipolar) : 0);
  }

  [[nodiscard]] bool is_stochastic() const override { return model_.is_stochastic(); }
  [[nodiscard]] bool can_batch() const override {
    return !model_.halo && !(is_stencil() && model_.holds_norm) && has_one_method(model_);
  }

  [[nodiscard]] double tunnelling_scale() const override {
    return model_.hbar * model_.hbar / (2 * std::ranges::min(model_.mass));
  }

  [[nodiscard]] DifferenceScheme difference_scheme() const override {
    return stencil_scheme(stage_, model_);
  }

  [[nodiscard]] std::vector<std::string> describe() const override {
    if (stage_.relaxes()) return GroundState::describe(model_);
    if (stage_.finds_modes() && model_.cutoff) return {"The modes ignore gpe.cutoff"};
    if (!is_stencil()) return {};
    return {Rk4::describe(model_.order)};
  }

  [[nodiscard]] std::optional<std::string> step_advice() const override {
    if (!is_stencil()) return SplitStepLimit::advice(stage_, model_);
    return stability_advice(
        stage_, fastest_rate_of_differences(stage_.grid, stencil_system(stage_, model_)));
  }

  [[nodiscard]] std::vector<Traffic> traffic(int ranks) const override {
    if (is_stencil() || !stage_.evolves()) return {};
    return split_step_traffic(stage_, model_, precision_, ranks);
  }

  [[nodiscard]] Constants constants() const override {
    Constants all{{"hbar", model_.hbar}, {"mass", model_.mass}};
    if (model_.cutoff) all["cutoff"] = *model_.cutoff;
    return all;
  }

  [[nodiscard]] std::vector<Formula> coefficients() const override { return model_.coefficients(); }

  [[nodiscard]] std::vector<Warning> check(Domain& domain, const Block& sample) const override {
    check_model(stage_, model_, domain, sample);
    std::vector<Warning> warnings = check_nonlocal(stage_, model_, domain, sample);
    if (stage_.relaxes()) GroundState::check(stage_, model_, domain, sample);
    return warnings;
  }

 private:
  [[nodiscard]] bool is_stencil() const { return model_.method == Method::kStencil; }

  const Stage& stage_;
  const Model& model_;   // in the deck's units
  const Model& solved_;  // in the solver's
  Precision precision_;
};

}  // namespace

std::unique_ptr<StageModel> GpeProblem::stage_model(std::size_t stage) const {
  return std::make_unique<GpeStage>(
      stages[stage], (has_inner_units() ? given_models : models)[stage], models[stage], precision);
}

Variables GpeProblem::variables() const {
  return variables_for_user(variables_of(components), {.psi = field_unit});
}

std::vector<NamedFormula> GpeProblem::state_fields() const {
  std::vector<NamedFormula> all;
  for (int a = 0; a < components; ++a) {
    const std::string name = component_name("psi", a, components);
    all.push_back({name, {fields(components).at(name), name}});
  }
  return all;
}

bool GpeProblem::yields_column(const std::string& name) const {
  return name == kNonlocalColumn || name == kGrowthColumn || name.starts_with(kFrequencyColumns);
}

std::vector<std::string> GpeProblem::columns() const {
  std::vector<std::string> names{"norm"};
  for (int a = 0; a < components && components > 1; ++a)
    names.push_back(component_name("norm", a, components));
  names.insert(names.end(), {"energy", "energy_kinetic", "energy_potential", "energy_interaction",
                             "energy_dipolar"});
  if (models.front().reports_nonlocal) names.emplace_back(kNonlocalColumn);
  if (dimensions > 1) names.emplace_back("angular_momentum");
  names.insert(names.end(),
               {"density_max", "chemical_potential", "spectral_tail", kResidualColumn});
  int modes = 0;
  for (const Stage& stage : stages)
    modes = std::max(modes, stage.finds_modes() ? stage.stationary().modes : 0);
  if (modes > 0) names.emplace_back(kGrowthColumn);
  for (int number = 1; number <= modes; ++number) names.push_back(frequency_column(number));
  return names;
}

}  // namespace quench::gpe

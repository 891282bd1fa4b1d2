#include "solvers/gpe/inner_units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "solvers/base/errors.hpp"
#include "solvers/stage/rescaling.hpp"

namespace quench::gpe {
namespace {

constexpr const char* kUseDouble = R"(use precision = "double")";

double volume_of(const Grid& grid) { return grid.length(0) * grid.length(1) * grid.length(2); }

double power_of_two_near(double value) { return std::exp2(std::round(std::log2(value))); }

// Kernels take squares of lengths and of wavenumbers, and rates, as they are.
void require_range_of_space_and_time(const Stage& stage, double time) {
  const auto require = [&](const char* what, double value, double least, double most) {
    if (least <= value && value <= most) return;
    throw InputError(
        fmt::format("{}: in SI units and single precision, {} must lie between {:g} and {:g}, but "
                    "is {:.2g}; {}",
                    stage.grid_origin, what, least, most, value, kUseDouble));
  };
  for (int axis = 0; axis < stage.grid.dimensions; ++axis) {
    require("a cell's side", stage.grid.spacing(axis), 1e-11, 1e6);
    require("the box's side", stage.grid.length(axis), 1e-11, 1e6);
  }
  require("the time gpe.mass x cell x box / hbar", time, 1e-20, 1e20);
}

Norms norms_in_units(Norms norms, const Units& units) {
  norms.total /= units.density();
  for (double& norm : norms.each) norm /= units.density();
  if (norms.magnetization) *norms.magnetization /= units.density();
  return norms;
}

// Divides formulas by their units. They then take the densities in theirs.
class UnitConverter {
 public:
  UnitConverter(Rescaler& rescaler, const Units& units, int components)
      : rescaler_(rescaler), of_inner_(resolver(in_deck_units(components, units))) {}

  void convert(Formula& formula, double unit) {
    constexpr double kLargestSize = 90;
    const int exponent = std::ilogb(unit);
    formula.value = formula.value.each_part([&](const Expr& part) {
      const Rescaled value = rescaler_(of_inner_(part));
      if (value.size - exponent <= kLargestSize) return rescaler_.mantissa_for(value, exponent);
      throw InputError(fmt::format(
          "{}: its values, of about {:.0e}, are too large beside the kinetic energy for single "
          "precision. Check that they are in SI units; if they are, {}",
          formula.origin, std::exp2(value.size), kUseDouble));
    });
    converted_.push_back(&formula);
  }
  void convert(std::span<Formula> formulas, double unit) {
    for (Formula& formula : formulas) convert(formula, unit);
  }
  void convert(FormulaMatrix& matrix, double unit) {
    for (std::vector<Formula>& row : matrix) convert(row, unit);
  }

  void require_converted(std::span<Formula* const> all) const {
    for (const Formula* formula : all) {
      if (std::ranges::count(converted_, formula) == 0)
        throw std::logic_error(formula->origin + " has no unit");
    }
  }

 private:
  static Variables in_deck_units(int components, const Units& units) {
    Variables own;
    for (int id = 0; id < components * kVariableKinds; ++id) own.push_back(Expr::variable(id));
    return variables_for_user(own, units);
  }

  Rescaler& rescaler_;
  Rewriter of_inner_;
  std::vector<const Formula*> converted_;
};

Model in_units(Model model, const Units& units, Rescaler& rescaler) {
  model.units = units;
  model.hbar /= units.energy;
  for (double& mass : model.mass) mass /= units.energy;
  model.norms = norms_in_units(model.norms, units);

  UnitConverter converter(rescaler, units, model.components());
  const double interaction = units.energy / units.density();
  converter.convert(model.potential, units.energy);
  converter.convert(model.chemical_potential, units.energy);
  converter.convert(model.coupling, units.energy);
  converter.convert(model.g, interaction);
  converter.convert(model.spin_exchange, interaction);
  converter.convert(model.extra_energy, units.total_energy());
  converter.convert(model.temperature, units.total_energy());  // since the noise adds to the norm
  converter.convert(model.loss, 1);
  converter.convert(model.rotation, 1);
  converter.convert(model.frame_velocity, 1);
  converter.convert(model.damping, 1);
  if (model.dipolar) {
    converter.convert(model.dipolar->strength, interaction);
    converter.convert(model.dipolar->direction, 1);
  }
  if (model.has_nonlocal()) converter.convert(model.nonlocal, interaction);
  converter.require_converted(model.formulas());
  return model;
}

// A start that will be normalised may have any size, as (x + i y)^6 has. It must survive being
// stored first. Components that share one norm keep their ratios.
void bring_start_into_range(GpeProblem& problem) {
  const Stage& first = problem.stages.front();
  if (!problem.initial_norms && !(first.relaxes() && first.apply.empty())) return;
  const bool shares_norm = problem.models.front().norms.each.empty();
  const std::vector<Formula> given = problem.initial_formulas();
  if (shares_norm && given.size() < problem.initial.size()) return;

  Rescaler rescaler(first);
  const auto size_of = [&](const Formula& formula) {
    return std::max(rescaler(formula.value.re).size, rescaler(formula.value.im).size);
  };
  double largest = -std::numeric_limits<double>::infinity();
  for (const Formula& formula : given) largest = std::max(largest, size_of(formula));
  for (auto& [name, source] : problem.initial) {
    auto* const formula = std::get_if<Formula>(&source);
    if (formula == nullptr) continue;
    const double factor =
        problem.field_unit / std::exp2(std::round(shares_norm ? largest : size_of(*formula)));
    if (std::isnormal(factor))
      formula->value = formula->value.each_part([&](const Expr& part) { return factor * part; });
  }
}

}  // namespace

// The unit of psi serves every stage, and is at least 1 so that files hold psi exactly. Neither
// unit depends on what a batch's members may differ in, so a checkpoint suits any batch.
void change_to_inner_units(GpeProblem& problem) {
  constexpr double kMostDensity = 1e48;
  const Norms& first = problem.models.front().norms;
  const double density = first.total / volume_of(problem.grid());
  Units units{.psi = power_of_two_near(std::sqrt(std::clamp(density, 1.0, kMostDensity)))};
  problem.field_unit = units.psi;
  problem.given_models = problem.models;

  Rescaler rescaler(problem.stages.front());
  for (std::size_t i = 0; Model & model : problem.models) {
    const Stage& stage = problem.stages[i++];
    const double time =
        std::ranges::min(model.mass) * std::pow(typical_length(stage.grid), 2) / model.hbar;
    require_range_of_space_and_time(stage, time);
    units.energy = power_of_two_near(model.hbar / time);
    rescaler.move_to(stage);
    model = in_units(model, units, rescaler);
    if (!stage.is_stationary()) continue;
    if (const auto fault = find_norm_out_of_range(model.norms.total, stage.grid, units, false))
      throw InputError(
          fmt::format("{}: the state of {} {}", model.norms.origin, stage.origin, *fault));
  }
  if (problem.initial_norms) problem.initial_norms = norms_in_units(*problem.initial_norms, units);
  bring_start_into_range(problem);
}

std::optional<std::string> find_norm_out_of_range(double norm, const Grid& grid, const Units& units,
                                                  bool will_scale) {
  const double mean = norm / volume_of(grid);
  if (will_scale ? mean >= 1e-50 : 1e-10 <= mean && mean <= 1e12) return std::nullopt;
  return fmt::format(
      "has a mean density of {:.2g}, but the first stage's gpe.norm has set single precision up "
      "for about {:.0e}. Bring the two closer, or {}",
      mean * units.density(), units.density(), kUseDouble);
}

}  // namespace quench::gpe

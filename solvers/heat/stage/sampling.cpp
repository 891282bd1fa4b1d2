#include "solvers/heat/stage/sampling.hpp"

#include <fmt/ranges.h>

#include "kernels/formula/calculus.hpp"
#include "solvers/heat/averaging/thin_conductors.hpp"
#include "solvers/heat/core/capacity_laws.hpp"
#include "solvers/integrators/forcing.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench::heat {

namespace {

Expr conductivity_in_solid(const HeatProblem& problem, std::size_t stage) {
  const Model& model = problem.models[stage];
  Expr sum = 0;
  for (const Formula& k : model.distinct_conductivities()) sum = sum + k.value.re;
  return select(model.shape(), at_typical_state(frozen(sum, problem.stages[stage].clock_at(0))), 0);
}

// The thin conductors' share of the conductivity counts only a fifth, because the cells follow a
// layer well if heat only crosses it.
Finding thin_conductor_finding(const Expr& conductivity, const Stage& stage) {
  constexpr double kWeight = 0.2;
  const ThinConductors found =
      find_thin_conductors(conductivity, {stage.grid, periodic_axes(stage.boundaries)});
  return {Check::kSampling, kWeight * found.share,
          fmt::format("a slanted or curved conductor near ({:.3g}) is only {:.2g} thick, so the "
                      "cells would lose the heat that flows along it. Such layers hold {:.3g}% of "
                      "the conductivity. Use cells of at most {:.2g}, unless heat only crosses it",
                      fmt::join(std::span(found.place).first(stage.grid.dimensions), ", "),
                      found.thickness, 100 * found.share, found.thickness / 4)};
}

bool estimates_errors(const HeatProblem& problem, std::size_t stage) {
  return problem.stages[stage].is_adaptive() && problem.models[stage].method != Method::kEuler;
}

Finding capacity_peak_finding(const Model& model, const Grid& grid, bool is_adaptive) {
  using Steps = CapacityTable::Steps;
  const std::optional<double> peak =
      untabulated_peak(model, grid, is_adaptive ? Steps::kAdaptive : Steps::kFixed);
  return {Check::kSampling, peak ? 1.0 : 0.0,
          fmt::format(
              "its peak or jump near T = {:.4g} varies with position or T_peak, so a step could "
              "skip it. Give a peak's heat as latent_heat, whose melting_range may vary, or {}",
              peak.value_or(0),
              is_adaptive ? "give each material a law of T alone" : "take adaptive steps")};
}

Finding pole_finding(const Formula& formula, const Stage& stage) {
  const Forcing::Spike spike = Forcing({&formula.value.re, 1}, stage).sharpest_spike();
  return {Check::kSampling, spike.share,
          fmt::format("near t = {:g} it has a pole, or a pulse too short for steps without an "
                      "error estimate. If its integral is finite, take adaptive steps of "
                      "\"rkl2\" or \"implicit\"",
                      stage.start + spike.elapsed)};
}

}  // namespace

std::vector<std::pair<std::string, Finding>> unfollowed_formulas(const HeatProblem& problem,
                                                                 std::size_t index) {
  const Model& model = problem.models[index];
  const Stage& stage = problem.stages[index];
  const bool is_new = problem.has_new_grid(index) || problem.stages[index - 1].duration == 0 ||
                      problem.stages[index - 1].checks.thresholds != stage.checks.thresholds;
  std::vector<std::pair<std::string, Finding>> found;
  if (!stage.evolves() && !stage.is_stationary()) return found;

  const Expr conductivity = conductivity_in_solid(problem, index);
  if (is_spatial(conductivity) &&
      (is_new || !are_same(conductivity, conductivity_in_solid(problem, index - 1)))) {
    const bool is_of_solid = model.solid && coordinates_in(model.conductivity[0].value.re) == 0;
    found.emplace_back(is_of_solid ? model.solid->origin : model.conductivity[0].origin,
                       thin_conductor_finding(conductivity, stage));
  }
  if (stage.is_stationary()) return found;

  const bool is_adaptive = estimates_errors(problem, index);
  if (is_new || is_adaptive != estimates_errors(problem, index - 1) ||
      !are_same(model.capacity.value.re, problem.models[index - 1].capacity.value.re))
    found.emplace_back(model.capacity.origin,
                       capacity_peak_finding(model, stage.grid, is_adaptive));
  if (is_adaptive) return found;
  for (const Formula& formula : model.formulas()) {
    if (formula.value.re.uses().scalars)
      found.emplace_back(formula.origin, pole_finding(formula, stage));
  }
  return found;
}

}  // namespace quench::heat

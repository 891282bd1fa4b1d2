#include "io/deck/special_terms.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "solvers/stage/white_noise.hpp"

namespace quench::io {
namespace {

void check_noise_in_rate(const Formula& rate, const Stage& stage) {
  if (!is_linear_in_noise(rate.value)) {
    throw InputError(
        rate.origin +
        ": white_noise() has no value at an instant, so it may only be a term's factor, as in "
        "g*white_noise() or dx(g*white_noise()). It cannot stand in a function, a power, a "
        "divisor, a condition or the coefficient of diffuse(), or multiply other noise. For those, "
        "add a field of smooth noise, as in n = \"(white_noise() - n) / tau\"");
  }
  if (stage.is_adaptive() && stage.evolves()) {
    throw InputError(
        fmt::format("{}: give dt, because steps cannot adapt to the white_noise() of {}",
                    stage.origin, rate.origin));
  }
}

void check_multipliers(const Formula& given, const Problem& problem, std::size_t index) {
  const Value& value = given.value;
  if (value.uses().operators == 0) return;
  const std::vector<Expr> nodes = formula::post_order(std::array{value.re, value.im});
  if (std::ranges::count(nodes, Op::kFourier, &Expr::op) == 0 || problem.is_spectral(index)) return;
  const char* const method = problem.vanishes_beyond_box() ? "split_step" : "spectral";
  throw InputError(fmt::format(
      "{}: fourier() and inverse_laplacian() need transforms, but {} takes finite differences. {}",
      given.origin, problem.stages[index].origin,
      problem.has_finite_volumes() ? "Apply them to the snapshots after the run"
                                   : fmt::format("Give it method = \"{}\"", method)));
}

}  // namespace

void check_special_terms(Problem& problem) {
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    Stage& stage = problem.stages[index];
    for (const Formula& coefficient : problem.stage_model(index)->coefficients()) {
      if (coefficient.value.uses().white_noise) {
        check_noise_in_rate(coefficient, stage);
        stage.has_white_noise = stage.evolves();
      }
      check_multipliers(coefficient, problem, index);
    }
    std::vector<Formula*> others = stage.observables.all_formulas();
    for (NamedFormula& change : stage.apply) others.push_back(&change.formula);
    for (const Formula* other : others) {
      if (other->value.uses().white_noise)
        throw InputError(fmt::format("{}: {}", other->origin, kNoiseOutsideRate));
      check_multipliers(*other, problem, index);
    }
  }
}

}  // namespace quench::io

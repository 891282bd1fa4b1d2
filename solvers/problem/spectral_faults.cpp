#include "solvers/problem/spectral_faults.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "kernels/formula/multipliers.hpp"
#include "solvers/operators/spectral_operators.hpp"

namespace quench {
namespace {

// The stage's formulas that have operators, in terms of the state's fields.
std::vector<Formula> formulas_with_operators(const Problem& problem, std::size_t index) {
  const Stage& stage = problem.stages[index];
  std::vector<Formula> all;
  const auto add = [&](const std::vector<Formula>& formulas, std::span<const Expr> operators) {
    Variables variables = problem.variables();
    Rewriter of_fields = resolver(variables);
    for (const Expr& node : operators) variables.push_back(of_fields(node));
    Rewriter resolve = resolver(variables);
    for (const auto& [value, origin] : formulas) all.push_back({value.each_part(resolve), origin});
  };
  add(problem.stage_model(index)->coefficients(), {});
  add(stage.observables.formulas(1), stage.operators_in_outputs);
  for (const NamedFormula& change : stage.apply) add({change.formula}, stage.operators_in_apply);
  std::erase_if(all, [](const Formula& formula) { return formula.value.uses().operators == 0; });
  return all;
}

void require_finite_symbols(Domain& domain, const std::vector<SpectralDerivatives::Symbol>& symbols,
                            const std::string& origin, const Clock& clock, const Block& sample) {
  constexpr ResultName kPole{"pole"};
  for (const auto& [value, squared_wavenumber] : symbols) {
    const KernelSpec spec{
        "find_pole",
        {},
        within(non_finite(value.re + value.im), {min_of(kPole, squared_wavenumber)})};
    const double pole = Kernel(domain, spec).run_on(sample, clock).results()[kPole];
    if (!std::isfinite(pole)) continue;
    throw InputError(fmt::format(
        "{}: the symbol of fourier() is not finite at a mode with |k| = {:g}. Give it a value "
        "there with if()",
        origin, std::sqrt(pole)));
  }
}

// The limit at k = 0 of a symbol that is 0/0 there, as sin(kx)/kx is, if it has one that is not 0.
std::optional<double> lost_limit(const Expr& symbol, const Grid& grid) {
  constexpr double kNear = 1e-3;  // over the length of the box
  constexpr double kAgreement = 1e-3;
  const auto at = [&](const std::array<double, kAxes>& k) {
    return Rewriter([&](const Expr& node) -> std::optional<Expr> {
             if (node.op() != Op::kWavenumber) return std::nullopt;
             const auto axis = static_cast<int>(node.leaf().id);
             return k.at(axis) * kNear / grid.length(axis);
           })(symbol)
        .constant();
  };
  const double limit = at({1, 1, 1});
  const auto agrees = [&](double value) {
    return std::fabs(value - limit) < kAgreement * std::fabs(limit);
  };
  if (std::isfinite(at({})) || !agrees(at({2, 3, 5}))) return std::nullopt;
  return limit;
}

void warn_of_lost_limits(const Formula& formula, const Stage& stage,
                         std::vector<Warning>& warnings) {
  for (const Expr& node : post_order(std::array{formula.value.re, formula.value.im})) {
    if (node.op() != Op::kFourier) continue;
    warn_of_lost_limit({formula::symbol_in(node), formula.origin}, "the symbol of fourier()", stage,
                       warnings);
  }
}

}  // namespace

// A symbol that is not finite at k = 0 counts as 0 there, so the convolution would lose its mean.
void warn_of_lost_limit(const Formula& symbol, const char* name, const Stage& stage,
                        std::vector<Warning>& warnings) {
  const std::optional<double> limit =
      lost_limit(frozen(symbol.value.re, stage.clock_at(stage.end())), stage.grid);
  if (!limit) return;
  warnings.push_back(
      {"symbol of " + symbol.origin,
       fmt::format(
           "{0}: {2} is not finite at k = 0, so it counts as 0 there, "
           "although it tends to {1:.3g}. To keep the mean, write if(k2 > 0, symbol, {1:.3g})",
           symbol.origin, *limit, name)});
}

std::vector<Warning> require_spectral_fit(Domain& domain, const Problem& problem, std::size_t index,
                                          const Block& sample) {
  const Stage& stage = problem.stages[index];
  std::vector<Warning> warnings;
  for (const Formula& formula : formulas_with_operators(problem, index)) {
    warn_of_lost_limits(formula, stage, warnings);
    SpectralOperators operators(stage.grid,
                                problem.stage_model(index)->difference_scheme().conditions,
                                SpectralDerivatives::Kinks::kKept);
    static_cast<void>(formula.value.each_part(operators));
    operators.for_each_set([&](const SpectralDerivatives& set) {
      const std::vector<SpectralDerivatives::Symbol> symbols = set.symbols();
      // The chain rule leaves a condensate's derivatives only on psi, or on what is rough anyway.
      if (set.unfit_walls() != 0 && (!problem.vanishes_beyond_box() || !symbols.empty())) {
        throw InputError(fmt::format(
            "{}: an operator here fits no cosine or sine series between the walls along {}. A "
            "second derivative or a multiplier needs an argument that is even or odd about them, "
            "and a symbol must be even in k{}. Expand the derivative by the product rule, or use "
            "method = \"stencil\"",
            formula.origin, kAxisNames[axes_in(set.unfit_walls()).front()],
            kAxisNames[axes_in(set.unfit_walls()).front()]));
      }
      require_finite_symbols(domain, symbols, formula.origin, stage.clock_at(0), sample);
    });
  }
  return warnings;
}

}  // namespace quench

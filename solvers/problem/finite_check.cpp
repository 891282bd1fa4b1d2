#include "solvers/problem/finite_check.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "solvers/base/errors.hpp"
#include "solvers/mesh/chunks.hpp"
#include "solvers/problem/find_fault.hpp"
#include "solvers/problem/spectral_faults.hpp"

namespace quench {

namespace {

// Nonzero where `root` is not finite for any values of the variables.
Expr fails_in_any_state(const Expr& root) {
  std::unordered_map<const void*, Expr> failing;
  const auto of = [&](const Expr& e) {
    return e.uses().data ? failing.at(e.identity()) : non_finite(e);
  };
  for (const Expr& node : formula::post_order({&root, 1})) {
    if (!node.uses().data) continue;
    const std::span<const Expr> a = node.arguments();
    Expr fails = 0;
    switch (node.op()) {
      case Op::kAdd:
      case Op::kSubtract:
      case Op::kMultiply: fails = Expr::apply(Op::kMax, of(a[0]), of(a[1])); break;
      case Op::kNegate: fails = of(a[0]); break;
      case Op::kDivide: fails = of(a[0]) + (a[1].uses().data ? 0 : equal(a[1], 0)); break;
      case Op::kSelect:
      case Op::kWhere:
        fails = a[0].uses().data ? Expr::apply(Op::kMin, of(a[1]), of(a[2]))
                                 : select(a[0], of(a[1]), of(a[2]));
        break;
      default: break;
    }
    failing.emplace(node.identity(), fails);
  }
  return of(root);
}

void require_finite_at(const Probe& probe, const Clock& clock) {
  Rewriter at_probe([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kCoordinate) return std::nullopt;
    return probe.at.at(node.leaf().id);
  });
  const Expr fails = frozen(at_probe(fails_in_any_state(probe.formula.value.re)), clock);
  if (!fails.is_constant() || fails.is(0)) return;
  throw InputError(
      fmt::format("{} is not finite at the probe, t = {:g}", probe.formula.origin, clock.time));
}

std::vector<Formula> slice_formulas(const Stage& stage) {
  std::vector<Formula> formulas;
  for (const OutputView& view : stage.observables.views) {
    const auto place = [&](const Expr& part) {
      return placed_at(part, stage, view.axes, view.at, Interpolation::kNodes);
    };
    for (const auto& [name, formula] : view.fields) {
      if (view.is_sum) continue;
      formulas.push_back({formula.value.each_part(place),
                          fmt::format("{}, taken at {},", formula.origin, view.describe())});
    }
  }
  return formulas;
}

}  // namespace

std::optional<std::string> find_non_finite(Domain& domain, std::span<const Formula> formulas,
                                           const Clock& clock, Variables variables,
                                           const State& state) {
  Rewriter resolve = resolver(std::move(variables));
  std::vector<Fault> faults;
  for (const auto& [value, origin] : formulas) {
    faults.push_back(
        {resolve(non_finite(value.re) + non_finite(value.im)), origin + " is not finite"});
  }
  return find_fault(domain, faults, clock, domain.block(),
                    state.bindings_in(domain, Layout::kPrimary));
}

void require_finite(Domain& domain, std::span<const Formula> formulas, const Problem& problem,
                    std::size_t stage, Variables variables, const State& state) {
  if (const auto message = find_non_finite(domain, formulas, problem.stages[stage].clock_at(0),
                                           std::move(variables), state)) {
    throw SharedError(failure_in(stage), *message);
  }
}

void require_finite(Domain& domain, std::span<const Formula> formulas, const Clock& clock,
                    const Block& sample) {
  std::vector<Fault> faults;
  for (const auto& [value, origin] : formulas) {
    faults.push_back(
        {fails_in_any_state(value.re) + fails_in_any_state(value.im), origin + " is not finite"});
  }
  if (const auto message = find_fault(domain, faults, clock, sample)) throw InputError(*message);
}

std::vector<Warning> check_formulas(const Problem& problem, Domain& given, Index most_points) {
  std::vector<Warning> warnings;
  std::optional<Domain> other;
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    const Stage& stage = problem.stages[index];
    const bool suits = problem.runs_on(given, index);
    if (!suits && !(other && problem.runs_on(*other, index))) {
      other.emplace(given.backend(), given.ranks(), stage.grid,
                    problem.split(index, given.ranks().size()), problem.precision,
                    TransportOptions{TransportChoice::kHost});
    }
    Domain& domain = suits ? given : other.value();
    const Block sample = sample_of(domain.block(), most_points);
    const std::unique_ptr<StageModel> model = problem.stage_model(index);
    std::vector<Formula> formulas = model->placed_coefficients();
    for (const NamedFormula& change : stage.apply) formulas.push_back(change.formula);
    std::ranges::copy(stage.observables.formulas(stage.solid_mask), std::back_inserter(formulas));
    require_finite(domain, formulas, stage.clock_at(0), sample);
    for (const Probe& probe : stage.observables.probes) require_finite_at(probe, stage.clock_at(0));
    require_finite(domain, slice_formulas(stage), stage.clock_at(0), sample);
    std::ranges::copy(model->check(domain, sample), std::back_inserter(warnings));
    if (!problem.is_spectral(index)) continue;
    std::ranges::copy(require_spectral_fit(domain, problem, index, sample),
                      std::back_inserter(warnings));
  }
  return warnings;
}

}  // namespace quench

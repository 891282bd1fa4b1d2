#include "solvers/finite_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "solvers/errors.hpp"

namespace quench {

using formula::Expr;
using formula::Op;

namespace {

// Nonzero where the formula of the same number fails.
using Failures = std::vector<Expr>;

Expr non_finite(const Expr& expr) { return Expr::apply(Op::kNonFinite, expr); }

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
        fails = a[0].uses().data ? Expr::apply(Op::kMin, of(a[1]), of(a[2]))
                                 : select(a[0], of(a[1]), of(a[2]));
        break;
      default: break;
    }
    failing.emplace(node.identity(), fails);
  }
  return of(root);
}

std::optional<std::string> first_failure(Domain& domain, std::span<const Formula> formulas,
                                         const Failures& failures, const Clock& clock,
                                         const Block& block, std::span<const View> views) {
  constexpr double kNowhere = std::numeric_limits<double>::infinity();
  const Grid& grid = domain.grid();
  const Index nx = grid.points[0];
  const Index ny = grid.points[1];
  const Expr place =
      Expr::index(0) +
      static_cast<double>(nx) * (Expr::index(1) + static_cast<double>(ny) * Expr::index(2));
  formula::Rewriter locate = grid.locator();
  for (std::size_t first = 0; first < formulas.size(); first += kMaxReductions) {
    PointwiseSpec spec = domain.pointwise();
    bool any_can_fail = false;
    for (std::size_t i = first; i < std::min(formulas.size(), first + kMaxReductions); ++i) {
      spec.reductions.push_back({Fold::kMin, select(locate(failures[i]), place, kNowhere)});
      any_can_fail |= !failures[i].is(0);
    }
    if (!any_can_fail) continue;
    const std::unique_ptr<Operation> search = domain.backend().prepare(spec);
    search->run({block, views, clock});
    const std::vector<double> places =
        domain.ranks().fold(search->totals(), folds_of(spec.reductions));
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (places[i] == kNowhere) continue;
      const auto found = static_cast<Index>(places[i]);
      return fmt::format("{} is not finite at {}, t = {:g}", formulas[first + i].origin,
                         grid.describe_point({found % nx, found / nx % ny, found / nx / ny}),
                         clock[kTime]);
    }
  }
  return std::nullopt;
}

void require_finite_at(const Probe& probe, const Clock& clock) {
  formula::Rewriter at_probe([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kCoordinate) return std::nullopt;
    return probe.at.at(node.leaf().id);
  });
  const Expr fails = frozen(at_probe(fails_in_any_state(probe.formula.value.re)), clock);
  if (!fails.is_constant() || fails.is(0)) return;
  throw InputError(
      fmt::format("{} is not finite at the probe, t = {:g}", probe.formula.origin, clock[kTime]));
}

}  // namespace

std::optional<std::string> find_non_finite(Domain& domain, std::span<const Formula> formulas,
                                           const Clock& clock, std::vector<Variable> variables,
                                           const State& state) {
  formula::Rewriter resolve = resolver(std::move(variables));
  Failures failures;
  for (const Formula& formula : formulas) {
    failures.push_back(resolve(non_finite(formula.value.re) + non_finite(formula.value.im)));
  }
  std::vector<View> views;
  for (Field* field : state.fields) {
    domain.arrange(*field, Layout::kHome);
    views.push_back(domain.view(*field));
  }
  return first_failure(domain, formulas, failures, clock, domain.block(Layout::kHome), views);
}

void require_finite(Domain& domain, std::span<const Formula> formulas, const Clock& clock,
                    const Block& sample) {
  Failures failures;
  for (const Formula& formula : formulas) {
    failures.push_back(fails_in_any_state(formula.value.re) + fails_in_any_state(formula.value.im));
  }
  if (const auto message = first_failure(domain, formulas, failures, clock, sample, {})) {
    throw InputError(*message);
  }
}

void check_formulas(const Problem& problem, Domain& domain, const Block& sample) {
  for (std::size_t index = 0; index < problem.stages.size(); ++index) {
    const Stage& stage = problem.stages[index];
    std::vector<Formula> formulas = problem.coefficients(index);
    for (const NamedFormula& change : stage.apply) formulas.push_back(change.formula);
    std::ranges::copy(stage.observables.formulas(), std::back_inserter(formulas));
    require_finite(domain, formulas, stage.clock_at(0), sample);
    for (const Probe& probe : stage.observables.probes) require_finite_at(probe, stage.clock_at(0));
  }
}

}  // namespace quench

#include "solvers/gpe/core/model.hpp"

#include <algorithm>
#include <numbers>

#include "solvers/gpe/core/arguments.hpp"
#include "solvers/operators/wave_vector.hpp"
#include "solvers/stage/formula_range.hpp"

namespace quench::gpe {

double Dipolar::transverse_overlap() const {
  double overlap = 1;
  for (const double width : widths) overlap /= std::sqrt(2 * std::numbers::pi) * width;
  return overlap;
}

bool Model::has_loss() const {
  return std::ranges::any_of(loss, [](const Formula& rate) { return !rate.value.is(0); });
}

bool Model::interacts() const {
  const auto has_entry = [](const std::vector<Formula>& row) {
    return std::ranges::any_of(row, [](const Formula& entry) { return !entry.value.is(0); });
  };
  return std::ranges::any_of(g, has_entry) || has_long_range() || !real(spin_exchange).is(0) ||
         real(extra_energy).uses().data;
}

ByMember<bool> Model::members_interact(Index members) const {
  std::vector<Formula> terms{extra_energy, spin_exchange};
  for (const std::vector<Formula>& row : g) std::ranges::copy(row, std::back_inserter(terms));
  const Variants variants(parts_of(terms));
  std::vector<bool> of_variants;
  for (const Index member : variants.first_members())
    of_variants.push_back(rewritten(formula::of_member(member)).interacts());
  return for_members(members,
                     [&](Index member) -> bool { return of_variants[variants.of(member)]; });
}

bool Model::mixes() const {
  for (int a = 0; a < components(); ++a) {
    for (int b = 0; b < a; ++b) {
      if (!coupling[a][b].value.is(0)) return true;
    }
  }
  return !real(spin_exchange).is(0);
}

std::vector<Formula*> Model::formulas() {
  std::vector all{&extra_energy, &spin_exchange, &rotation, &damping, &temperature};
  const auto add = [&](std::span<Formula> list) {
    for (Formula& formula : list) all.push_back(&formula);
  };
  for (auto* list : {&potential, &loss, &chemical_potential}) add(*list);
  for (int a = 0; a < components(); ++a) {
    add(g[a]);
    add(coupling[a]);
  }
  add(frame_velocity);
  if (has_nonlocal()) all.push_back(&nonlocal);
  if (dipolar) {
    for (std::vector<Formula>& row : dipolar->strength) add(row);
    add(dipolar->direction);
  }
  return all;
}

std::vector<Formula> Model::coefficients() const {
  Model copy = *this;
  copy.nonlocal = {};
  std::vector<Formula> all;
  for (const Formula* formula : copy.formulas()) all.push_back(*formula);
  // An if() of the symbol may well guard a part that has no value.
  const auto add = [&](const Expr& part) {
    all.push_back(
        {part.uses().may_be_nan ? select(non_finite(part), 0, part) : part, nonlocal.origin});
  };
  if (real(nonlocal).uses().scalars) add(WaveVector{long_wave}.value_of(nonlocal.value).re);
  Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (!node.uses().scalars) return node;
    if (node.uses().wavenumbers) return std::nullopt;
    add(node);
    return node;
  })(real(nonlocal));
  return all;
}

Model Model::as_seen_by(const Stage& stage) const {
  Model model = *this;
  if (!stage.is_stationary()) {
    // NormController infers the loss from what is left after half a step, which must not underflow.
    constexpr double kMostLossInStep = 60;
    for (Formula& rate : model.loss) {
      if (holds_norm && method != Method::kStencil && !rate.value.is(0))
        rate.value = min(real(rate), kMostLossInStep / Expr(kDt));
    }
    return model;
  }
  const Clock clock = stage.clock_at(0);
  for (Formula* formula : model.formulas()) {
    formula->value =
        formula->value.each_part([&](const Expr& part) { return frozen(part, clock); });
  }
  model.loss.assign(loss.size(), {});
  model.damping = model.temperature = {};
  model.cutoff.reset();
  return model;
}

Model Model::rewritten(Rewriter rewriter) const {
  Model model = *this;
  for (Formula* formula : model.formulas()) formula->value = formula->value.each_part(rewriter);
  return model;
}

Model Model::loading(Integrals& integrals) const {
  Rewriter resolve = resolver(variables_of(components()));
  Model model = *this;
  for (Formula& formula : model.potential) formula.value = integrals(resolve(real(formula)));
  return model;
}

std::string component_name(const std::string& name, int component, int components) {
  return components == 1 ? name : name + std::to_string(component + 1);
}

Expr variable(int component, VariableKind kind) {
  return Expr::variable(component * kVariableKinds + kind);
}

Variables variables_of(int components) {
  Variables all;
  for (const Value& psi : loads(kPsi, components))
    all.insert(all.end(), {psi.re, psi.im, abs_squared(psi)});
  return all;
}

Variables variables_for_user(Variables own, const Units& units) {
  for (std::size_t id = 0; id < own.size(); ++id)
    own[id] = (id % kVariableKinds == kDensity ? units.density() : units.psi) * own[id];
  return own;
}

std::map<std::string, Value> fields(int components) {
  std::map<std::string, Value> all;
  Expr total = 0;
  for (int a = 0; a < components; ++a) {
    const Value psi(variable(a, kRePsi), variable(a, kImPsi));
    all[component_name("psi", a, components)] = psi;
    all[component_name("phase", a, components)] = arg(psi);
    all[component_name("density", a, components)] = variable(a, kDensity);
    total = total + variable(a, kDensity);
  }
  all["density"] = total;
  return all;
}

Expr in_terms_of_psi(const Expr& formula) {
  return Rewriter([](const Expr& node) -> std::optional<Expr> {
    const auto id = static_cast<int>(node.leaf().id);
    if (is_operator(node.op())) return node;
    if (node.op() != Op::kVariable || id % kVariableKinds != kDensity) return std::nullopt;
    return square(variable(id / kVariableKinds, kRePsi)) +
           square(variable(id / kVariableKinds, kImPsi));
  })(formula);
}

Expr in_terms_of_densities(const Expr& formula) {
  const auto squared_variable = [](const Expr& term) {
    const std::span<const Expr> of = term.arguments();
    const bool is_square = term.op() == Op::kMultiply && of[0].op() == Op::kVariable &&
                           of[1].op() == Op::kVariable && of[0].leaf().id == of[1].leaf().id;
    return is_square ? static_cast<int>(of[0].leaf().id) : -1;
  };
  return Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kAdd) return std::nullopt;
    const int first = squared_variable(node.arguments()[0]);
    if (first % kVariableKinds != kRePsi || squared_variable(node.arguments()[1]) != first + 1)
      return std::nullopt;
    return variable(first / kVariableKinds, kDensity);
  })(formula);
}

Expr at_densities(const Expr& formula, std::span<const Expr> n) {
  Variables variables;
  for (const Expr& density : n) variables.insert(variables.end(), {0, 0, density});
  return resolver(variables)(formula);
}

std::vector<Expr> densities(const Values& psi) {
  std::vector<Expr> all(psi.size());
  std::ranges::transform(psi, all.begin(), formula::abs_squared);
  return all;
}

Expr total_density(const Values& psi) { return real_dot(psi, psi); }

Expr real_dot(const Values& a, const Values& b) {
  Expr sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum = sum + real_dot(a[i], b[i]);
  return sum;
}

}  // namespace quench::gpe

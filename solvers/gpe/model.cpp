#include "solvers/gpe/model.hpp"

#include <algorithm>

namespace quench::gpe {

using formula::Expr;
using formula::Value;

namespace {

template <class MaybeConstModel>
auto formulas_in(MaybeConstModel& model) {
  std::vector all{&model.extra_energy, &model.spin_exchange, &model.rotation, &model.damping,
                  &model.temperature};
  const auto add = [&](auto& list) {
    for (auto& formula : list) all.push_back(&formula);
  };
  for (auto* list : {&model.potential, &model.loss, &model.chemical_potential}) add(*list);
  for (int a = 0; a < model.components(); ++a) {
    add(model.g[a]);
    add(model.coupling[a]);
  }
  add(model.frame_velocity);
  if (model.dipolar) {
    all.push_back(&model.dipolar->strength);
    add(model.dipolar->direction);
  }
  return all;
}

}  // namespace

bool Model::interacts() const {
  const auto has_entry = [](const std::vector<Formula>& row) {
    return std::ranges::any_of(row, [](const Formula& entry) { return !entry.value.is(0); });
  };
  return std::ranges::any_of(g, has_entry) || dipolar || !real(spin_exchange).is(0) ||
         real(extra_energy).uses().data;
}

bool Model::mixes() const {
  for (int a = 0; a < components(); ++a) {
    for (int b = 0; b < a; ++b) {
      if (!coupling[a][b].value.is(0)) return true;
    }
  }
  return !real(spin_exchange).is(0);
}

std::vector<Formula*> Model::formulas() { return formulas_in(*this); }
std::vector<const Formula*> Model::formulas() const { return formulas_in(*this); }

Model Model::as_seen_by(const Stage& stage) const {
  Model model = *this;
  if (!stage.is_stationary()) {
    // Holding the norm tells what was lost from the trace that half a step leaves.
    constexpr double kMostLossInStep = 60;
    for (Formula& rate : model.loss) {
      if (holds_norm && stage.steps() > 0)
        rate.value = min(real(rate), kMostLossInStep / stage.dt());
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

std::string component_name(const std::string& name, int component, int components) {
  return components == 1 ? name : name + std::to_string(component + 1);
}

Expr variable(int component, VariableKind kind) {
  return Expr::variable(component * kVariableKinds + kind);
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

Variables variables_of(const Values& psi) {
  Variables all;
  for (const Value& value : psi) all.insert(all.end(), {value.re, value.im, abs_squared(value)});
  return all;
}

Expr in_terms_of_psi(const Expr& formula) {
  return formula::Rewriter([](const Expr& node) -> std::optional<Expr> {
    const auto id = static_cast<int>(node.leaf().id);
    if (is_operator(node.op())) return node;
    if (node.op() != formula::Op::kVariable || id % kVariableKinds != kDensity) return std::nullopt;
    return square(variable(id / kVariableKinds, kRePsi)) +
           square(variable(id / kVariableKinds, kImPsi));
  })(formula);
}

Expr at_densities(const Expr& formula, std::span<const Expr> n) {
  Variables variables;
  for (const Expr& density : n) variables.insert(variables.end(), {0, 0, density});
  return resolver(variables)(formula);
}

std::vector<Expr> densities(const Values& psi) {
  std::vector<Expr> all;
  all.reserve(psi.size());
  for (const Value& value : psi) all.push_back(abs_squared(value));
  return all;
}

Expr total_density(const Values& psi) { return real_dot(psi, psi); }

Expr real_dot(const Values& a, const Values& b) {
  Expr sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum = sum + real_dot(a[i], b[i]);
  return sum;
}

}  // namespace quench::gpe

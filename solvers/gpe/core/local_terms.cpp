#include "solvers/gpe/core/local_terms.hpp"

#include "kernels/formula/calculus.hpp"

namespace quench::gpe {

Spin Spin::of(const Values& psi) {
  return {abs_squared(psi[0]) - abs_squared(psi[2]), conj(psi[0]) * psi[1] + conj(psi[1]) * psi[2]};
}

Values Spin::times(const Values& psi) const {
  return {psi[0] * z + conj(transverse) * psi[1], transverse * psi[0] + conj(transverse) * psi[2],
          transverse * psi[1] - psi[2] * z};
}

LocalTerms::LocalTerms(Model model, CoefficientCache& cache)
    : model_(std::move(model)),
      // A formula such as n^2 log n, or its slope, is not finite at 0. In double precision,
      // the floor's sixth power does not underflow either, as in sqrt(n^5).
      least_density_(cache.precision() == Precision::kDouble ? 1e-50 : 1e-25) {
  for (int a = 0; a < model_.components(); ++a) {
    const Expr density = variable(a, kDensity);
    extra_slopes_.push_back(differential(real(model_.extra_energy), [&](const Expr& leaf) {
      return leaf.op() == Op::kVariable && leaf.leaf().id == density.leaf().id ? 1 : 0;
    }));
  }
  for (Formula* formula : model_.formulas()) {
    if (formula != &model_.extra_energy) formula->value = cache.cached(formula->value);
  }
  for (Expr& slope : extra_slopes_) slope = cache.cached(slope);
}

Expr LocalTerms::of_extra_energy(const Expr& formula, Densities n) const {
  for (Expr& density : n) density = density + least_density_;
  return at_densities(formula, n);
}

Expr LocalTerms::loss(int a, const Densities& n) const {
  return at_densities(real(model_.loss[a]), n);
}

Expr LocalTerms::contact(int a, const Densities& n) const {
  Expr sum = 0;
  for (std::size_t b = 0; b < n.size(); ++b) sum = sum + real(model_.g[a][b]) * n[b];
  return sum;
}

Expr LocalTerms::mean_field(int a, const Densities& n) const {
  return potential(a) + contact(a, n) + of_extra_energy(extra_slopes_[a], n);
}

Values LocalTerms::coupled(const Values& psi) const {
  Values result(psi.size());
  for (int a = 0; a < std::ssize(psi); ++a) {
    for (int b = 0; b < std::ssize(psi); ++b) result[a] = result[a] + coupling(a, b) * psi[b];
  }
  return result;
}

Values LocalTerms::apply(const Values& psi) const {
  Values result = coupled(psi);
  Values exchanged(psi.size());
  if (!spin_exchange().is(0)) exchanged = Spin::of(psi).scaled(spin_exchange()).times(psi);
  for (int a = 0; a < std::ssize(psi); ++a)
    result[a] = result[a] + exchanged[a] + psi[a] * mean_field(a, densities(psi));
  return result;
}

Expr LocalTerms::magnitude_bound(int a, const Values& psi) const {
  const Densities n = densities(psi);
  Expr sum = abs(Value(of_extra_energy(extra_slopes_[a], n))) +
             abs(Value(spin_exchange())) * total_density(psi);
  for (int b = 0; b < std::ssize(psi); ++b) {
    sum = sum + abs(model_.g[a][b].value) * n[b];
    if (b != a) sum = sum + abs(coupling(a, b));
  }
  return sum;
}

Expr LocalTerms::potential_energy(const Values& psi) const {
  Expr sum = 0;
  for (int a = 0; a < std::ssize(psi); ++a) sum = sum + potential(a) * abs_squared(psi[a]);
  return sum;
}

Expr LocalTerms::interaction_energy(const Values& psi) const {
  const Densities n = densities(psi);
  Expr sum = 0;
  for (int a = 0; a < std::ssize(psi); ++a) sum = sum + contact(a, n) * n[a];
  if (!spin_exchange().is(0)) sum = sum + spin_exchange() * Spin::of(psi).length_squared();
  return sum / 2 + of_extra_energy(real(model_.extra_energy), n);
}

Expr LocalTerms::coupling_energy(const Values& psi) const { return real_dot(psi, coupled(psi)); }

}  // namespace quench::gpe

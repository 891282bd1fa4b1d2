// The part of H that acts at a point:
//
//   (V_a + sum_b g_ab n_b + d extra_energy / dn_a) psi_a + sum_b C_ab psi_b + c2 (F . f psi)_a,
//
// where f are the matrices of spin 1 and F = <psi|f|psi>.
#pragma once

#include "solvers/exec/coefficient_cache.hpp"
#include "solvers/gpe/core/model.hpp"

namespace quench::gpe {

// A vector that acts on spinors as its product with f.
struct Spin {
  Expr z;
  Value transverse;  // (x + i y) / sqrt(2)

  static Spin of(const Values& psi);
  [[nodiscard]] Spin scaled(const Expr& factor) const { return {z * factor, transverse * factor}; }
  [[nodiscard]] Expr length_squared() const { return square(z) + 2 * abs_squared(transverse); }
  [[nodiscard]] Values times(const Values& psi) const;
};

class LocalTerms {
 public:
  using Densities = std::vector<Expr>;

  LocalTerms(Model model, CoefficientCache& cache);

  [[nodiscard]] const Expr& potential(int a) const { return real(model_.potential[a]); }
  [[nodiscard]] const Value& coupling(int a, int b) const { return model_.coupling[a][b].value; }
  [[nodiscard]] const Expr& spin_exchange() const { return real(model_.spin_exchange); }
  [[nodiscard]] Expr loss(int a, const Densities& n) const;

  // V_a + sum_b g_ab n_b + d extra_energy / dn_a
  [[nodiscard]] Expr mean_field(int a, const Densities& n) const;
  // The local part of H, applied to psi.
  [[nodiscard]] Values apply(const Values& psi) const;
  // A bound on the terms other than V that act on a component, before any of them cancel.
  [[nodiscard]] Expr magnitude_bound(int a, const Values& psi) const;

  // The energy densities of the terms.
  [[nodiscard]] Expr potential_energy(const Values& psi) const;
  [[nodiscard]] Expr interaction_energy(const Values& psi) const;
  [[nodiscard]] Expr coupling_energy(const Values& psi) const;

 private:
  // The contact interaction, sum_b g_ab n_b.
  [[nodiscard]] Expr contact(int a, const Densities& n) const;
  [[nodiscard]] Expr of_extra_energy(const Expr& formula, Densities n) const;
  [[nodiscard]] Values coupled(const Values& psi) const;

  Model model_;                     // with its costly coefficients cached
  std::vector<Expr> extra_slopes_;  // d extra_energy / dn_a
  double least_density_;
};

}  // namespace quench::gpe

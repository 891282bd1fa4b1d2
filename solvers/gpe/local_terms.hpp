// The part of H that acts at a point:
//
//   (V_a + sum_b g_ab n_b + d extra_energy / dn_a) psi_a + sum_b C_ab psi_b + c2 (F . f psi)_a,
//
// where f are the matrices of spin 1 and F = <psi|f|psi>.
#pragma once

#include "solvers/exec/coefficient_cache.hpp"
#include "solvers/gpe/model.hpp"

namespace quench::gpe {

// A vector that acts on spinors as its product with f.
struct Spin {
  formula::Expr z;
  formula::Value transverse;  // (x + i y) / sqrt(2)

  static Spin of(const Values& psi);
  [[nodiscard]] Spin scaled(const formula::Expr& factor) const;
  [[nodiscard]] formula::Expr length_squared() const;
  [[nodiscard]] Values times(const Values& psi) const;
};

class LocalTerms {
 public:
  using Densities = std::vector<formula::Expr>;

  LocalTerms(Model model, CoefficientCache& cache);

  [[nodiscard]] const formula::Expr& potential(int a) const { return real(model_.potential[a]); }
  [[nodiscard]] const formula::Value& coupling(int a, int b) const {
    return model_.coupling[a][b].value;
  }
  [[nodiscard]] const formula::Expr& spin_exchange() const { return real(model_.spin_exchange); }
  [[nodiscard]] formula::Expr loss(int a, const Densities& n) const;

  // The first bracket above.
  [[nodiscard]] formula::Expr mean_field(int a, const Densities& n) const;
  // All of the above.
  [[nodiscard]] Values times(const Values& psi) const;
  // A bound on the terms other than V that act on a component, before any of them cancel.
  [[nodiscard]] formula::Expr strength(int a, const Values& psi) const;

  // Densities of energy.
  [[nodiscard]] formula::Expr potential_energy(const Values& psi) const;
  [[nodiscard]] formula::Expr interaction_energy(const Values& psi) const;
  [[nodiscard]] formula::Expr coupling_energy(const Values& psi) const;

 private:
  [[nodiscard]] formula::Expr boundary_flux(int a, const Densities& n) const;
  [[nodiscard]] formula::Expr of_extra_energy(const formula::Expr& formula, Densities n) const;
  [[nodiscard]] Values coupled(const Values& psi) const;

  Model model_;  // with loads of tables
  std::vector<formula::Expr> extra_slopes_;
  double least_density_;
};

}  // namespace quench::gpe

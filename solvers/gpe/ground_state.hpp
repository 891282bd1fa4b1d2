// Minimises the energy at fixed norm by preconditioned conjugate gradients (Polak and Ribiere's),
// with an exact line search. There is no time step, and so no error from one.
//
// With r = (H - mu) psi, the preconditioned residual is z = W (alpha + k^2/2m)^-1 W r. The factor W
// damps regions where the local energy exceeds mu. alpha is the state's own scale of energy: its
// interaction, plus <T^2>/<T>, which unlike <T> grows where a hard wall bends psi sharply. So
// |z| / |psi| is a relative residual that fine grids can bring down to rounding.
#pragma once

#include <array>

#include "solvers/gpe/diagnostics.hpp"
#include "solvers/gpe/interpolation.hpp"
#include "solvers/gpe/line_search.hpp"

namespace quench::gpe {

class GroundState final : public Stepper {
 public:
  static constexpr int kFields = 4;
  static constexpr int kRememberedFields = 3;

  // The terms of H at the stage's time.
  struct Terms {
    formula::Expr potential;
    formula::Expr g;
    std::array<formula::Expr, kAxes> kinetic_energy;
    std::array<formula::Expr, kAxes> dispersion;
  };
  static Terms tabulate(const Hamiltonian& hamiltonian, const Stage& stage, Tables& tables);

  GroundState(Domain& domain, const Hamiltonian& hamiltonian, const Stage& stage, Field& psi,
              const Onset& onset);

  [[nodiscard]] Index step() const override { return iteration_; }
  [[nodiscard]] bool finished() const override;
  void advance(Index steps) override;
  State state() override { return {{&psi_}}; }
  Row diagnose(State state) override;
  Interpolation interpolation() override { return cubic_interpolation(domain_, stage_.boundaries); }
  Memory memory() override;
  void conclude(const Row& last) const override;

 private:
  // Real inner products of the current residual, and of psi, as sums over points.
  struct Products {
    double r_z = 0;
    double r_previous_z = 0;
    double r_direction = 0;
    double psi_z = 0;
    double psi_direction = 0;
    double z_z = 0;
  };

  void prepare_hamiltonian(const Terms& terms);
  void prepare_preconditioner(const Terms& terms);
  void prepare_search(const Terms& terms);

  void run(Pass& pass, Field* h_psi = nullptr);
  void apply_hamiltonian(Field& h_psi);
  void measure_residual();
  void move_to_minimum();
  void move(double of_psi, double of_direction);
  [[nodiscard]] bool stalled() const;

  Domain& domain_;
  Hamiltonian hamiltonian_;
  const Stage& stage_;
  Field& psi_;
  Field z_;
  Field direction_;
  Tables tables_;
  std::vector<Pass> hamiltonian_passes_;
  std::vector<Pass> preconditioner_passes_;
  std::vector<Pass> search_passes_;
  std::optional<Pass> move_;
  Diagnostics diagnostics_;

  std::vector<double> scalars_;
  double psi_psi_ = 0;
  Products products_;
  double previous_r_z_ = 0;
  double residual_ = 0;
  Index iteration_;

  double best_residual_ = 0;
  double energy_lost_ = 0;  // a particle, since the last progress
  Index last_progress_ = 0;
};

}  // namespace quench::gpe

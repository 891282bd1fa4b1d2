// Minimises the energy at fixed norms by preconditioned conjugate gradients (Polak and Ribiere's).
// There is no time step, and so no error from one.
//
// The preconditioner's alpha is the state's own scale of energy: its interactions, plus <T^2>/<T>,
// which unlike <T> grows where a hard wall bends psi sharply. So |z| / |psi| is a relative residual
// that fine grids can bring down to rounding.
#pragma once

#include "solvers/gpe/diagnostics.hpp"
#include "solvers/gpe/ground_state_kernels.hpp"
#include "solvers/stage/workspace.hpp"

namespace quench::gpe {

class GroundState final : public Stepper {
 public:
  static Workspace workspace(const Model& model);

  // A state that begins the stage must have the norms that are held.
  GroundState(Domain& domain, const Stage& stage, const Model& model, std::vector<Field*> psi,
              const StartPoint& start_point);

  [[nodiscard]] Index step() const override { return iteration_; }
  [[nodiscard]] bool finished() const override;
  void advance(Index steps) override;
  State state() override { return {psi_}; }
  DiagnosticsRow diagnose(State state) override;
  [[nodiscard]] std::vector<Warning> warnings() const override { return diagnostics_.warnings(); }
  Interpolation interpolation() override;
  RestartState restart_state() override;
  void conclude(const DiagnosticsRow& last) const override;

 private:
  // Sums over points.
  struct Component {
    double psi_psi = 0;
    double psi_t_psi = 0;
    GroundStateKernels::Products products{};
    // The values of the scalars of GroundStateKernels.
    double mu = 0;
    double of_psi = 0;
    double of_direction = 0;
    double rate_of_psi = 0;
    double rate_of_direction = 0;
  };
  // Sums over points with the new direction d.
  struct Line {
    double psi_d = 0;
    double d_t_psi = 0;
    GroundStateKernels::Direction direction{};
  };

  // Binds the lasting fields and the current scalars, followed by `work`.
  [[nodiscard]] Bindings bindings(const Bindings& work);
  [[nodiscard]] std::vector<double> norms() const;
  [[nodiscard]] double total(double GroundStateKernels::Products::* product) const;
  void measure_residual();
  std::vector<Line> update_direction(double beta, const Bindings& work);
  double place_trial(std::span<const Line> lines, double length);
  [[nodiscard]] double relative_size(std::span<const Line> lines) const;
  void move_to_minimum();
  [[nodiscard]] bool stalled() const;

  Domain& domain_;
  const Stage& stage_;
  const Stationary& solve_ = stage_.stationary();
  Hamiltonian hamiltonian_;
  std::vector<Field*> psi_;
  std::vector<Field> z_;
  std::vector<Field> direction_;
  GroundStateKernels kernels_;
  Diagnostics diagnostics_;
  std::vector<int> active_;  // the components that are not held empty

  double alpha_ = 0;
  std::vector<Component> components_;
  double previous_r_z_ = 0;
  double last_length_ = 1;  // of a move, in directions
  double residual_ = 0;
  Index iteration_;

  double best_residual_ = 0;
  double energy_lost_ = 0;  // a particle, since the last progress
  Index last_progress_ = 0;
};

}  // namespace quench::gpe

// Minimises the energy at fixed norms by preconditioned conjugate gradients (Polak and Ribiere's).
// There is no time step, and so no error from one.
//
// The preconditioner's alpha is the state's own scale of energy: its interactions, plus <T^2>/<T>,
// which unlike <T> grows where a hard wall bends psi sharply. So |z| / |psi| is a relative residual
// that fine grids can bring down to rounding.
#pragma once

#include "solvers/gpe/ground_state_kernels.hpp"
#include "solvers/gpe/stepper.hpp"

namespace quench::gpe {

class GroundState final : public GpeStepper {
 public:
  static Workspace workspace(const Model& model);

  // A state that begins the stage must already have the model's norms.
  GroundState(Domain& domain, const Stage& stage, const Model& model, FieldSet psi,
              const StartPoint& start);

  [[nodiscard]] bool finished() const override;
  void advance(Index steps) override;
  DiagnosticsRow diagnose(State state) override;
  RestartState restart_state() override;
  void conclude(const DiagnosticsRow& last) const override;

 private:
  static constexpr Index kPatience = 300;  // so many iterations without progress make a stall

  // The latest values of one of the kernels' sums or scalars, by component. All start as 0.
  std::vector<double>& values(const ArgName& name) {
    return values_.try_emplace(name.text, psi_.size()).first->second;
  }
  // One of the sums, added up over the components.
  double total(const ResultName& name);
  // Runs a kernel of component `a`, and keeps the named sums.
  void run(SpectralPipeline& kernel, int a, const Bindings& work,
           std::initializer_list<ResultName> sums);
  // Binds the lasting fields and the current scalars, followed by `work`.
  [[nodiscard]] Bindings bindings(const Bindings& work);

  void measure_residual();
  void update_direction(double beta, const Bindings& work);
  double place_trial(double length);
  double relative_size();
  void move_to_minimum();
  [[nodiscard]] bool stalled() const { return step_ - last_progress_ >= kPatience; }

  const Stationary& solve_ = stage_.stationary();
  const Norms& constraints_ = hamiltonian_.model.norms;
  std::vector<Field> z_;
  std::vector<Field> direction_;
  GroundStateKernels kernels_;
  std::vector<int> active_;  // the components that are not constrained to be empty

  std::map<std::string_view, std::vector<double>> values_;
  double alpha_ = 0;
  double previous_r_z_ = 0;
  double last_length_ = 1;  // the last move, as a multiple of its direction
  double residual_ = 0;

  double best_residual_ = 0;
  double energy_lost_ = 0;  // per particle, since the last progress
  Index last_progress_ = 0;
};

}  // namespace quench::gpe

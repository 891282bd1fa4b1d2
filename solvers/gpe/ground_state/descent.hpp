// Minimises the energy at fixed norms by preconditioned conjugate gradients (Polak and Ribiere's).
// There is no time step, and so no error from one.
//
// The preconditioner's alpha is the state's own scale of energy: its interactions, plus <T^2>/<T>,
// which unlike <T> grows where a hard wall bends psi sharply. So |z| / |psi| is a relative residual
// that fine grids can bring down to rounding.
#pragma once

#include <map>

#include "solvers/gpe/core/arguments.hpp"
#include "solvers/gpe/ground_state/ground_state_kernels.hpp"

namespace quench::gpe {

class Descent {
 public:
  // Adds to the Hamiltonian's cache, which must be filled before the descent begins.
  Descent(Domain& domain, Hamiltonian& hamiltonian, const Symmetry& symmetry, FieldSet psi);

  // Starts afresh from psi, which must have the model's norms and the symmetry. Here and below,
  // `step` is the number of iterations that the stage has taken.
  void begin(Index step);
  void iterate(Index step);
  [[nodiscard]] Index iterations(Index step) const { return step - first_step_; }
  [[nodiscard]] bool has_stalled(Index step) const { return step - last_progress_ >= kPatience; }

  [[nodiscard]] double residual() const { return residual_; }
  [[nodiscard]] double alpha() const { return alpha_; }
  const std::vector<double>& mu() { return values(kMu.name); }
  const std::vector<double>& psi_psi() { return values(kPsiPsi); }
  // The relative size of the part of (H - mu) psi that holding a winding leaves out of the
  // residual.
  [[nodiscard]] double held_back() const { return held_back_; }

  // What a checkpoint needs of the descent, apart from psi.
  RestartState restart_state();

  // Once a descent has ended, its kernels and fields are free for the saddle test.
  GroundStateKernels& kernels() { return kernels_; }
  FieldSet z() { return pointers(z_); }
  FieldSet direction() { return pointers(direction_); }
  [[nodiscard]] const std::vector<int>& active() const { return active_; }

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

  void measure_residual(Index step);
  void update_direction(double beta, const Bindings& work);
  double place_trial(double length);
  double relative_size();
  void move_to_minimum(bool is_first);

  Domain& domain_;
  const Hamiltonian& hamiltonian_;
  const Norms& constraints_ = hamiltonian_.model.norms;
  FieldSet psi_;
  std::vector<Field> z_;
  std::vector<Field> direction_;
  GroundStateKernels kernels_;
  std::vector<int> active_;  // the components that are not constrained to be empty

  std::map<std::string_view, std::vector<double>> values_;
  double alpha_ = 0;
  double previous_r_z_ = 0;
  double last_length_ = 1;  // the last move, as a multiple of its direction
  double residual_ = 0;
  double held_back_ = 0;

  Index first_step_ = 0;
  double best_residual_ = 0;
  double energy_lost_ = 0;  // per particle, since the last progress
  Index last_progress_ = 0;
};

}  // namespace quench::gpe

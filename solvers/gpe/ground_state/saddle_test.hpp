// Tests whether a stationary state is a minimum, and finds a way down if it is not.
//
// The energy's curvature along a change d that keeps the norms is <d|A|d>, where A is the
// derivative of (H - mu) psi. The test solves A x = noise by preconditioned conjugate gradients. So
// long as each direction curves upwards, the residual along a mode of negative curvature cannot
// shrink. So either the residual falls far below the noise in any one mode, and there is no such
// mode, or a direction turns up that leads downhill. A weak mode is found as surely as a strong
// one, and psi itself is not touched. A small shift of A keeps modes that cost nothing, such as a
// translation, from counting.
#pragma once

#include "solvers/gpe/ground_state/descent.hpp"

namespace quench::gpe {

class SaddleTest {
 public:
  enum class Verdict : std::uint8_t { kOpen, kMinimum, kSaddle };

  // The numbers that the test needs in order to go on. Its fields are the descent's.
  struct Progress {
    double shift = 0;
    double r_z = 0;
    Index iterations = 0;
    std::array<double, kMaxComponents> multiplier{};  // how much psi is yet to be taken from r

    RestartState restart_state(int components);
  };

  // All the arguments must outlive the test.
  SaddleTest(Domain& domain, const Hamiltonian& hamiltonian, const Symmetry& symmetry, FieldSet psi,
             Descent& descent, Progress& progress);

  // Call when the descent has converged. `draw` picks the noise.
  void begin(std::uint64_t draw);
  // On finding a saddle, moves psi off it, which changes its norms.
  Verdict iterate();

 private:
  void set_multipliers(std::span<const double> psi_r);
  [[nodiscard]] double distance_to_leave(std::span<const Results> peaks) const;

  Domain& domain_;
  const Hamiltonian& hamiltonian_;
  const Symmetry& symmetry_;
  FieldSet psi_;
  Descent& descent_;
  Progress& progress_;

  // The long-range potentials of the change in the densities.
  std::optional<SpectralPipeline> convolve_change_;
  // The other kernels come by component.
  std::vector<GridKernel> draw_noise_;
  std::vector<SpectralPipeline> apply_hessian_;
  std::vector<GridKernel> update_residual_;
};

}  // namespace quench::gpe

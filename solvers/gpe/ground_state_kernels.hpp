// The device's work in the search for a ground state. All sums are over points, and all products
// are real ones.
//
// With r = (H - mu) psi, the preconditioned residual is z = W (alpha + k^2/2m)^-1 W r. The factor W
// damps regions where the local energy exceeds mu. T is the part of H that has derivatives.
#pragma once

#include "solvers/gpe/hamiltonian.hpp"

namespace quench::gpe {

class GroundStateKernels {
 public:
  // Beside psi, each component has these fields.
  static constexpr ArrayArg kZ = ArrayArg::field("z", kComplex);
  static constexpr ArrayArg kDirection = ArrayArg::field("direction", kComplex);
  static constexpr ArrayArg kHPsi = ArrayArg::field("h_psi", kComplex);

  // All the scalars but alpha have a member for each component. The trial state is
  // of_psi psi + of_direction direction, and the two rates give its derivative along the line.
  static constexpr ScalarArg kAlpha{"alpha"};
  static constexpr ScalarArg kMu{"mu"};
  static constexpr ScalarArg kOfPsi{"of_psi"};
  static constexpr ScalarArg kOfDirection{"of_direction"};
  static constexpr ScalarArg kRateOfPsi{"rate_of_psi"};
  static constexpr ScalarArg kRateOfDirection{"rate_of_direction"};

  struct Expectations {
    double kinetic;          // without the frame's share
    double kinetic_squared;  // its square, axis by axis
    double psi_t_psi;
    double psi_psi;
    double psi_h_psi;
    double strength;  // of the interactions
  };
  struct Products {
    double r_previous_z = 0;
    double r_z = 0;
    double r_direction = 0;
    double psi_z = 0;
    double psi_direction = 0;
    double z_z = 0;
    double z_t_psi = 0;
    double direction_t_psi = 0;
  };
  struct Direction {
    double d_d;
    double d_t_d;
  };

  // By component and axis.
  struct Terms {
    std::vector<std::array<formula::Expr, kAxes>> kinetic_energy;
    std::vector<std::array<formula::Expr, kAxes>> dispersion;
  };
  // Adds their tables.
  static Terms plan(Hamiltonian& hamiltonian);

  GroundStateKernels(Domain& domain, Hamiltonian& hamiltonian);

  // The dipoles' potential for the trial state, which the next two and slope() read.
  void convolve(const Bindings& bindings);
  Expectations apply_hamiltonian(int component, const Bindings& bindings);
  Products precondition(int component, const Bindings& bindings);
  // The direction becomes the trial state less z.
  Direction update_direction(int component, const Bindings& bindings);
  // The product of the trial state's rate of change with (H - T) times that state.
  double slope(const Bindings& bindings);
  // psi becomes the trial state.
  void move(int component, const Bindings& bindings) { moves_[component].run(bindings); }

 private:
  [[nodiscard]] Values combination(const ScalarArg& of_psi, const ScalarArg& of_direction) const;
  [[nodiscard]] formula::Expr dipolar_potential() const;
  [[nodiscard]] Values local_image(const Values& psi) const;
  void prepare_hamiltonian(int a, const Terms& terms);
  void prepare_preconditioner(int a, const Terms& terms);
  void prepare_direction(int a, const Terms& terms);

  Domain& domain_;
  const Hamiltonian& hamiltonian_;
  Values psi_;
  std::optional<SpectralPipeline> convolution_;
  std::optional<GridKernel> slope_;
  // For each component.
  std::vector<SpectralPipeline> hamiltonians_;
  std::vector<SpectralPipeline> preconditioners_;
  std::vector<SpectralPipeline> directions_;
  std::vector<GridKernel> moves_;
};

}  // namespace quench::gpe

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
  enum Set : std::uint8_t { kPsi, kZ, kDirection, kHPsi };

  // Each component has these. The trial state is of_psi psi + of_direction direction, and the next
  // two give its rate of change along the line.
  enum Scalar : std::uint8_t { kMu, kOfPsi, kOfDirection, kRateOfPsi, kRateOfDirection, kScalars };
  static constexpr int kAlpha = 0;
  static constexpr int scalar(int component, Scalar which) {
    return 1 + component * kScalars + which;
  }

  struct Expectations {
    double kinetic;          // without the frame's share
    double kinetic_squared;  // likewise, axis by axis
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
  // What the passes run on.
  struct Inputs {
    std::vector<Field*> fields;
    std::span<const double> scalars;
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
  void convolve(const Inputs& inputs);
  Expectations apply_hamiltonian(int component, const Inputs& inputs);
  Products precondition(int component, const Inputs& inputs);
  // The direction becomes the trial state less z.
  Direction turn(int component, const Inputs& inputs);
  // The product of the trial state's rate of change with (H - T) times that state.
  double slope(const Inputs& inputs);
  // psi becomes the trial state.
  void move(int component, const Inputs& inputs) {
    moves_[component].run(inputs.fields, inputs.scalars);
  }

 private:
  [[nodiscard]] Values combination(Scalar of_psi, Scalar of_direction) const;
  [[nodiscard]] formula::Expr dipolar_potential() const;
  [[nodiscard]] Values local_image(const Values& psi) const;
  void prepare_hamiltonian(int a, const Terms& terms);
  void prepare_preconditioner(int a, const Terms& terms);
  void prepare_turn(int a, const Terms& terms);

  Domain& domain_;
  const Hamiltonian& hamiltonian_;
  Values psi_;
  std::optional<SpectralPipeline> convolution_;
  std::optional<GridKernel> slope_;
  // For each component.
  std::vector<SpectralPipeline> hamiltonians_;
  std::vector<SpectralPipeline> preconditioners_;
  std::vector<SpectralPipeline> turns_;
  std::vector<GridKernel> moves_;
};

}  // namespace quench::gpe

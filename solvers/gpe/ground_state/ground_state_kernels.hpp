// The kernels of the search for a ground state. All sums are over points, and all inner products
// are real parts.
//
// With r = (H - mu) psi, the preconditioned residual is z = W (alpha + k^2/2m)^-1 W r. The factor W
// damps regions where the local energy exceeds mu. T is the part of H that has derivatives, and d
// is the search direction. Both r and z are projected onto the symmetry that is held.
#pragma once

#include "solvers/gpe/core/hamiltonian.hpp"

namespace quench::gpe {

// The fields that each component has beside psi.
constexpr ArrayArg kZ = ArrayArg::field("z", kComplex);
constexpr ArrayArg kDirection = ArrayArg::field("direction", kComplex);
constexpr ArrayArg kHPsi = ArrayArg::field("h_psi", kComplex);

// All the scalars but alpha have a member for each component. The trial state is
// of_psi psi + of_direction d, and the two rates give its derivative along the line.
constexpr ScalarArg kAlpha{"alpha"};
constexpr ScalarArg kMultiplier{"multiplier"};  // r = h_psi - multiplier psi
constexpr ScalarArg kOfPsi{"of_psi"};
constexpr ScalarArg kOfDirection{"of_direction"};
constexpr ScalarArg kRateOfPsi{"rate_of_psi"};
constexpr ScalarArg kRateOfDirection{"rate_of_direction"};

// Each sum covers one component, and is named after its factors: "z_t_psi" is <z|T|psi>.
// Checkpoints store some of them under these names. The first group, with kKinetic, comes with H
// psi.
constexpr ResultName kPsiPsi{"psi_psi"};
constexpr ResultName kPsiTPsi{"psi_t_psi"};
constexpr ResultName kPsiHPsi{"psi_h_psi"};
constexpr ResultName kKineticSquared{"kinetic_squared"};  // <(k^2/2m)^2>, axis by axis
constexpr ResultName kStrength{"strength"};               // see LocalTerms::magnitude_bound()
// The sums that come with z.
constexpr ResultName kRPreviousZ{"r_previous_z"};
constexpr ResultName kHeldBack{"held_back"};  // |r|^2 for the part of r that lacks the winding
constexpr ResultName kRZ{"r_z"};
constexpr ResultName kRDirection{"r_direction"};
constexpr ResultName kPsiZ{"psi_z"};
constexpr ResultName kPsiDirection{"psi_direction"};
constexpr ResultName kZZ{"z_z"};
constexpr ResultName kZTPsi{"z_t_psi"};
constexpr ResultName kDirectionTPsi{"direction_t_psi"};
// The sums that come with a new direction.
constexpr ResultName kDD{"d_d"};
constexpr ResultName kDTD{"d_t_d"};
// The line search's sum, which covers all components.
constexpr ResultName kSlope{"slope"};

// The first-order change of a formula of psi, when each component changes by its member of that
// family.
Value change_along(const ArrayArg& direction, const Value& formula);

class GroundStateKernels {
 public:
  // One component's terms of T, by axis.
  struct Terms {
    std::array<Expr, kAxes> kinetic_energy;
    std::array<Expr, kAxes> dispersion;
  };
  // Adds each component's terms to the Hamiltonian's cache.
  static std::vector<Terms> plan(Hamiltonian& hamiltonian);

  GroundStateKernels(Domain& domain, Hamiltonian& hamiltonian, const Symmetry& symmetry);

  // Leaves the pipeline carrying T times component `a` of `source`, with kHPsi as its storage.
  void apply_kinetic(SpectralPipeline& pipeline, int a, const ArrayArg& source) const;
  // (H - T) psi
  [[nodiscard]] Values local_image(const Values& psi) const;

  // The long-range potentials of the trial state, which the kernels that apply H read.
  std::optional<SpectralPipeline> convolve;
  // The product of the trial state's derivative with (H - T) times that state.
  std::optional<GridKernel> slope;
  // The other kernels come by component.
  std::vector<SpectralPipeline> apply_hamiltonian;
  std::vector<SpectralPipeline> precondition;
  std::vector<SpectralPipeline> update_direction;  // d = trial state - z
  std::vector<GridKernel> move;                    // psi = trial state

 private:
  [[nodiscard]] Values combination(const ScalarArg& of_psi, const ScalarArg& of_direction) const;
  void prepare_hamiltonian(SpectralPipeline& pipeline, int a) const;
  void prepare_preconditioner(SpectralPipeline& pipeline, int a, const Symmetry& symmetry,
                              const Grid& grid) const;
  void prepare_direction(SpectralPipeline& pipeline, int a) const;

  const Hamiltonian& hamiltonian_;
  const Kinetic& kinetic_ = hamiltonian_.kinetic;
  const LongRange& long_range_ = hamiltonian_.long_range;
  std::vector<Terms> terms_;
  Values psi_;
};

}  // namespace quench::gpe

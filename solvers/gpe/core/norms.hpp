// Measures and scales the components' norms, and applies a ground state's constraints on them.
#pragma once

#include "solvers/exec/grid_kernel.hpp"
#include "solvers/exec/member_scalars.hpp"
#include "solvers/gpe/core/model.hpp"

namespace quench::gpe {

// Measures and scales the norms of the components. Its methods are collective.
class Normalizer {
 public:
  explicit Normalizer(Domain& domain);

  using ByComponent = std::vector<double>;

  ByMember<ByComponent> norms_of_members(std::span<Field* const> psi);
  ByComponent norms(std::span<Field* const> psi) { return only(norms_of_members(psi)); }
  void scale(std::span<Field* const> psi, std::span<const ByComponent> factors_of_members);
  // Scales the components onto the constraints.
  void meet(const Norms& constraints, std::span<Field* const> psi);

 private:
  double cell_volume_;
  Index members_;
  MemberScalars factor_;
  GridKernel measuring_;
  GridKernel scaling_;
};

// The factors that bring components of these norms onto the constraints. A factor is not finite if
// that needs atoms in an empty component.
std::vector<double> scales_to(const Norms& constraints, std::span<const double> norms);

// The Lagrange multipliers for a vector whose real inner products with the components are
// `overlaps`: the multiple of each component to take from it, so that the rest keeps the
// constraints. For H psi, these are the chemical potentials.
std::vector<double> multipliers(const Norms& constraints, std::span<const double> norms,
                                std::span<const double> overlaps);

}  // namespace quench::gpe

// Measuring and scaling the components' norms, and the geometry of holding them.
#pragma once

#include "solvers/exec/grid_kernel.hpp"
#include "solvers/gpe/model.hpp"

namespace quench::gpe {

// Measures and scales the norms of the components. Its methods are collective.
class Normalizer {
 public:
  explicit Normalizer(Domain& domain);

  std::vector<double> norms(std::span<Field* const> psi);
  void scale(std::span<Field* const> psi, std::span<const double> factors);

 private:
  double cell_volume_;
  GridKernel measuring_;
  GridKernel scaling_;
};

// The factors that bring components of these norms to what is held. One is not finite if that needs
// a component that is empty.
std::vector<double> scales_to(const Norms& held, std::span<const double> norms);

// For a vector whose real inner products with the components are `overlaps`: the multiple of each
// component to take from it, so that the rest changes nothing that is held. For H psi, these are
// the chemical potentials.
std::vector<double> multipliers(const Norms& held, std::span<const double> norms,
                                std::span<const double> overlaps);

}  // namespace quench::gpe

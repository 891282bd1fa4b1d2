// Finite differences of formulas that also hold white noise, or the loads of Integrals.
//
// Under a first derivative the noise lives on the cells' faces, as a diffusive flux does, so that
// the two balance at every wavenumber. None crosses a wall.
#pragma once

#include "solvers/exec/stencil_kernel.hpp"
#include "solvers/operators/finite_differences.hpp"
#include "solvers/stage/integrals.hpp"

namespace quench {

// The noise becomes the draws of white_noise.hpp.
DiscretizedFormulas on_stencil(std::span<const Value> given, const Grid& grid,
                               const DifferenceScheme& scheme, CoefficientCache& cache);

// The depth of the halo that these formulas read, with any integrals still in them.
int reach_on_stencil(std::span<const Value> given, const Grid& grid,
                     const DifferenceScheme& scheme);

// Makes the rounds of sums for integrands with derivatives of the state's fields. `halos` must
// outlive the rounds.
Integrals::MakeRound sums_by_differences(Domain& domain, const DifferenceScheme& scheme,
                                         const std::vector<bool>& complex, HaloExchange& halos);

}  // namespace quench

// Proves, where it can, that a stationary state is the lowest of all. That spares a plain trap the
// saddle test and further starts.
//
// If H is real and couples no components, and the interactions repel, then the energy is a convex
// function of the densities. A stationary state without a node is then its minimum.
#pragma once

#include "solvers/exec/grid_kernel.hpp"
#include "solvers/gpe/core/hamiltonian.hpp"

namespace quench::gpe {

// Whether the energy is convex in the densities. The model must be as a ground state sees it.
bool is_convex(const Model& model);

class NodeTest {
 public:
  NodeTest(Domain& domain, const Hamiltonian& hamiltonian);

  // Collective. Whether a state with these chemical potentials, which is stationary to within
  // `residual`, clearly has no node.
  bool is_nodeless(const FieldSet& psi, std::span<const double> mu, double residual);

 private:
  GridKernel kernel_;
};

}  // namespace quench::gpe

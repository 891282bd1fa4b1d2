// A stencil over the whole grid, on Cartesian blocks. It fetches the halos that have gone stale,
// while it works on the points that do not need them.
#pragma once

#include <optional>
#include <vector>

#include "solvers/exec/boundary_fill.hpp"
#include "solvers/exec/kernel.hpp"
#include "solvers/fields/halo_exchange.hpp"

namespace quench {

// The ghosts of a stencil's fields. Member i of a family of arguments obeys the conditions of field
// i and has its type, and all members of a family that needs ghosts must be bound.
struct Ghosts {
  BoundaryConditions conditions;
  std::vector<bool> complex;  // by field
};

class StencilKernel : public Kernel {
 public:
  // `halos` must outlive the kernel. Without `ghosts`, the halos beyond walls are left alone.
  StencilKernel(Domain& domain, StencilKernelSpec spec, HaloExchange& halos,
                const Ghosts* ghosts = nullptr);

  // Whether the back end would keep the stencil's temporaries on the chip, and gain by it.
  static bool gains_by_fusing(Domain& domain, StencilKernelSpec spec);

  // Collective.
  StencilKernel& run(const Bindings& bindings);

 private:
  void find_shell();
  // The views of the fields whose halos must be filled, which from then on count as filled.
  std::vector<View> take_stale(const Bindings& bindings);
  void run_on_local(const Block& part, const Bindings& bindings);

  HaloExchange* halos_;
  HaloState needed_;
  std::vector<std::vector<ArgName>> needs_halos_;  // the members of a group are filled together
  std::optional<BoundaryFill> boundary_fill_;
  Block inner_;               // the local points that need nothing from other ranks
  std::vector<Block> shell_;  // the other points; empty if the work is not worth splitting
};

// How many points beyond a block the stencil's outputs depend on.
int reach_of(const StencilKernelSpec& spec);

}  // namespace quench

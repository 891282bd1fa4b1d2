// Fills the halos that no other rank does: the ghosts beyond walls, and the points across the seams
// of periodic axes that are not split. One launch serves both ends of an axis, for many fields.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "solvers/exec/kernel.hpp"
#include "solvers/mesh/boundary_conditions.hpp"

namespace quench {

class BoundaryFill {
 public:
  // `complex` gives the type of each field of the conditions. The `skipped` axes are left alone.
  BoundaryFill(Domain& domain, const BoundaryConditions& conditions, std::vector<bool> complex,
               int depth, AxisSet skipped);

  // `arrays` has whole sets, with one for each field. Gives the local points that then hold values.
  Block fill(std::span<const View> arrays, const Bindings& clock);

 private:
  // One launch, with a thread for each point of a layer across the axis.
  struct Filler {
    int axis;
    std::vector<int> sides;
    Block layer;  // in local points: the first along the axis, as wide as what is already filled
    std::size_t first_field;
    std::size_t fields;
    std::optional<Kernel> kernel{};
  };

  // A field's array, seen from its first (0) or last (1) layer, and from a layer of its ghosts.
  [[nodiscard]] ArrayArg end_of(std::size_t field, int side) const;
  [[nodiscard]] ArrayArg ghost_of(std::size_t field, int side, int distance) const;

  // The formulas of one launch.
  class GhostFormulas;

  [[nodiscard]] StencilKernelSpec describe(const Filler& filler,
                                           const BoundaryConditions& conditions) const;
  void run(Filler& filler, std::span<const View> set, Bindings bindings);

  Domain* domain_;
  int depth_;
  std::vector<bool> complex_;
  Block box_;
  std::vector<Filler> fillers_;
};

}  // namespace quench

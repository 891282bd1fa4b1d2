// The transform of the pair potential that a deck gives as a symbol. It has images along periodic
// axes. Atoms do not feel each other through a wall, so axes with walls are isolated.
#pragma once

#include <map>

#include "solvers/exec/coefficient_cache.hpp"
#include "solvers/gpe/core/convolution.hpp"
#include "solvers/gpe/core/model.hpp"

namespace quench::gpe {

class NonlocalKernel {
 public:
  NonlocalKernel(const Stage& stage, const Formula& symbol, CoefficientCache& cache);

  static AxisSet isolated_axes(const Stage& stage) {
    return first_axes(stage.grid.dimensions) & ~periodic_axes(stage.boundaries);
  }

  // The transform at a Convolution's modes.
  [[nodiscard]] const Expr& transform(AxisSet mirrored) const;

 private:
  AxisSet uneven_;                      // the axes along which a mirror may change the symbol
  std::map<AxisSet, Expr> transforms_;  // by the mirrored axes, which are some of those
};

// The symbol at a wave vector whose parts are numbers. Its clock must have been stopped.
double symbol_at(const Expr& symbol, const std::array<double, kAxes>& k);

// The wavenumber along the box's longest axis at which the symbol first makes a uniform gas
// unstable as its density rises, unless that is the longest wave or the shortest.
std::optional<double> roton_wavenumber(const Expr& symbol, const Grid& grid);

}  // namespace quench::gpe

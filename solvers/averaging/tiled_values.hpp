// Values that the host works out for some of the cells, as formulas of the point's index. Only the
// tiles of 8 cells a side that need them take time and memory, and each rank has only its own.
#pragma once

#include <functional>
#include <span>

#include "solvers/averaging/cell_boxes.hpp"
#include "solvers/exec/coefficient_cache.hpp"

namespace quench {

struct TiledValues {
  // Each quantity in the cells of a tile, by place_in(). The values start as 0.
  using Quantities = std::vector<std::vector<double>>;

  AxisSet axes;  // along the others, the first cell stands for all
  // Each quantity's formula for the cells of the tiles that need no values.
  std::vector<Expr> elsewhere;
  // Whether a block may hold a cell that needs values.
  std::function<bool(const Block&)> is_needed;
  // Works out one tile. Several threads call it at once.
  std::function<void(const Block& tile, Quantities& values)> fill;
  AxisSet with_last_face = 0;  // these axes have one more index than cells

  // The formulas hold in the cells of `own` and in its halos.
  [[nodiscard]] std::vector<Expr> formulas(const CellBoxes& cells, const Block& own) const;
};

// `formula` with the static parts that read tiles stored as whole arrays, which are quicker to
// load, and its other costly parts cached.
Expr cached_with_tiles(const Expr& formula, CoefficientCache& cache);

}  // namespace quench

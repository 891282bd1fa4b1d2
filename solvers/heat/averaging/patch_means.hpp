// Integrates over the patches of a solid's surface on the host, and gives each cell's means as
// formulas of the point's index.
#pragma once

#include <array>
#include <vector>

#include "solvers/averaging/separation.hpp"
#include "solvers/heat/averaging/conduction_paths.hpp"
#include "solvers/heat/averaging/part_means.hpp"
#include "solvers/heat/core/model.hpp"

namespace quench::heat {

// The means over a cell's patches of one face. They are weighted by the area, or for a given
// temperature by the conductance.
struct PatchMeans {
  Expr area;         // per volume of the cell
  Expr conductance;  // per volume, if the conductivity is 1
  Expr depth;        // the distance from the centre, as a share of the cell's width
  Expr stiffening;   // the conductance to a given temperature, over that of the staircase
  std::array<Expr, kAxes> offset;  // from the centre
  std::array<Expr, kAxes> normal;
  std::array<Expr, kAxes> squared_direction;  // of the heat's way to the surface
  std::vector<Expr> resistivities;            // on that way, by axis and then by law
  std::vector<Expr> terms;                    // of the conditions
  double lost = 0;                            // this rank's area that no cell of the part is near
};

// `terms` and the result are by face, from the solid's surface on. `layers` has the paths for each
// distinct axis of the conductivity, if they are needed.
std::vector<PatchMeans> average_patches(const Model& model, const Solid& solid,
                                        const PartMeans& means,
                                        const std::vector<std::vector<Product>>& terms,
                                        const std::vector<ConductionPaths>& layers);

}  // namespace quench::heat

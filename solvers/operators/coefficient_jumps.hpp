// Where a coefficient of diffusion jumps with position, and what the face there conducts. The
// two materials conduct in series, so a layer with a coefficient of 0 passes nothing.
#pragma once

#include "solvers/mesh/grid.hpp"

namespace quench {

// Whether a node without fields is a comparison or the like that varies with position.
bool is_spatial_switch(const Expr& node);

// Whether `expr` has a spatial switch, or reads an array or a random draw.
bool may_jump(const Expr& expr);

// Nonzero where a placed coefficient jumps at the face above the point. Its fields do not count.
Expr jumps_above(const Expr& coefficient, int axis);

// The share of the way to the point above at which the coefficient jumps, or 1/2 if no switch
// changes there.
Expr place_of_jump_above(const Expr& coefficient, int axis);

// The coefficient on the face above the point. Each cell's material is taken at the fields of both
// cells, so that a front can enter a material that conducts only when wet.
Expr in_series_above(const Expr& coefficient, int axis);

}  // namespace quench

// Terms such as the x of diffuse(k, u + x), which stand under a derivative and do not repeat across
// a periodic seam. They go on beyond the seam, so that only their slope counts.
#pragma once

#include "solvers/mesh/grid.hpp"

namespace quench {

struct RampSplit {
  Expr periodic;
  Expr ramp;  // the terms without fields that would jump at a seam
};

// The argument of a derivative along the periodic `axes`, in coordinates that are not yet placed.
RampSplit split_ramp(const Expr& argument, const Grid& grid, AxisSet axes);

// `expr` with the ramps under its derivatives differentiated by the chain rule, for a method that
// cannot look beyond the seam.
Expr without_ramps(const Expr& expr, const Grid& grid, AxisSet periodic);

// Whether a scanned parameter may decide which terms are ramps.
bool has_scanned_ramp(const Expr& expr);

}  // namespace quench

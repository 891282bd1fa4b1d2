// Formulas as a neighbouring point sees them.
#pragma once

#include "kernels/formula/expr.hpp"

namespace quench::formula {

// The value that `expr` has at that offset from the point. Its coordinates must have been located.
Expr shifted(const Expr& expr, const Offset& offset);
Expr shifted(const Expr& expr, int axis, int steps);

// The formulas at the points that lie on none of their edges.
std::vector<Expr> away_from_edges(std::vector<Expr> formulas);

}  // namespace quench::formula

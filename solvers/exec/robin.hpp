// The fields on a face whose gradients depend on them. With u the last cell's value, and d its
// distance from the face, the values w on the face solve w = u + d gradient(w).
#pragma once

#include <map>

#include "kernels/formula/value.hpp"

namespace quench {

struct RobinUnknown {
  Expr in_cell;
  Expr gradient;  // a formula of the unknowns' variables
};

// The gradients at the solution, by the number of each unknown's variable. They are not finite
// where Newton's method finds no solution.
std::map<int, Expr> solve_robin(const std::map<int, RobinUnknown>& unknowns, double distance);

}  // namespace quench

// Linear interpolation in a table, as a function that formulas can call.
#pragma once

#include <array>
#include <vector>

#include "kernels/formula/functions.hpp"

namespace quench::formula {

// The function that is linear between the rows (x, y) and constant beyond them. x must rise.
Function piecewise_linear(const std::vector<std::array<double, 2>>& rows);

}  // namespace quench::formula

// Multilinear interpolation in an array, as a formula. Also finds it in a formula and bounds it,
// because interval arithmetic on its terms stays loose on any box that touches a plane of nodes.
#pragma once

#include <optional>

#include "kernels/formula/expr.hpp"
#include "kernels/formula/interval.hpp"

namespace quench::formula {

// The array at indices that need not be whole. It must have at least two entries along each axis,
// and keeps its edge values beyond them. A plateau keeps its value exactly.
Expr multilinear(const std::shared_ptr<const LookupTable>& array,
                 const std::array<Expr, kAxes>& indices);
// An array's multilinear interpolation on the host, for indices within the array.
double multilinear_value(const LookupTable& array, const std::array<double, kAxes>& indices);
// The exact range of those values over a box. The work is in proportion to the box's entries.
Interval multilinear_range(const LookupTable& array, const std::array<Interval, kAxes>& indices);

// An interpolation in a formula, which must outlive it.
struct MultilinearCall {
  const Leaf* leaf;                 // holds the array
  std::array<Expr, kAxes> indices;  // already clamped to the array
};

// The interpolation that `node` completes. One with a constant index is not found.
std::optional<MultilinearCall> as_multilinear_call(const Expr& node);

}  // namespace quench::formula

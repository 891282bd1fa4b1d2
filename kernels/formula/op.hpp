// What a node of a formula can be.
#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/formula/point_math.hpp"

namespace quench::formula {

enum class Op : std::uint8_t {
#define QUENCH_LIST_OP(name, arguments, cost, value) k##name,
  QUENCH_FORMULA_OPS(QUENCH_LIST_OP)
#undef QUENCH_LIST_OP

  // Leaves that a back end evaluates.
  kConstant,
  kScalar,   // a number given at each run of an operation, such as the time
  kIndex,    // the point's global index along an axis
  kDraw,     // uniform on (0, 1), fixed by a key and the point
  kLoad,     // one part of an array's element at the point
  kCarried,  // one part of the value that a sweep carries

  // Leaves that a solver must replace before a back end sees them.
  kCoordinate,
  kVariable,
};

struct OpInfo {
  std::string_view name;
  int arguments;
  int cost;  // roughly, in multiplications
};

OpInfo info(Op op);

// The value of an operation that is not a leaf.
double evaluate(Op op, double a, double b, double c);

}  // namespace quench::formula

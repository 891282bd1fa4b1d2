#include "kernels/formula/op.hpp"

#include <stdexcept>

namespace quench::formula {

OpInfo info(Op op) {
  switch (op) {
#define QUENCH_DESCRIBE_OP(name, arguments, cost, value) \
  case Op::k##name: return {#name, arguments, cost};
    QUENCH_FORMULA_OPS(QUENCH_DESCRIBE_OP)
#undef QUENCH_DESCRIBE_OP
    case Op::kDraw: return {"", 0, 40};
    case Op::kCoordinate: return {"", 0, 1};
    default: return {"", 0, 0};
  }
}

double evaluate(Op op, double a, double b, double c) {
  switch (op) {
#define QUENCH_EVALUATE_OP(name, arguments, cost, value) \
  case Op::k##name: return point_math::name::of(a, b, c);
    QUENCH_FORMULA_OPS(QUENCH_EVALUATE_OP)
#undef QUENCH_EVALUATE_OP
    default: throw std::logic_error("a leaf has no arguments to evaluate");
  }
}

}  // namespace quench::formula

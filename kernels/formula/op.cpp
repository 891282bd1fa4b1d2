#include "kernels/formula/op.hpp"

#include <stdexcept>

#include "kernels/formula/members.hpp"

namespace quench::formula {

OpInfo info(Op op) {
  switch (op) {
#define QUENCH_DESCRIBE_OP(name, arguments, cost, value) \
  case Op::k##name: return {#name, arguments, cost};
    QUENCH_FORMULA_OPS(QUENCH_DESCRIBE_OP)
#undef QUENCH_DESCRIBE_OP
    case Op::kDraw: return {"", 3, 40};
    case Op::kLookup: return {"", 3, 3};
    case Op::kDecode: return {"", 1, 2};
    case Op::kCoordinate: return {"", 0, 1};
    case Op::kMean:
    case Op::kIntegral:
    case Op::kFirstDerivative:
    case Op::kSecondDerivative: return {"", 1, 0};
    case Op::kDiffusion: return {"", 2, 0};
    case Op::kFourier: return {"", 3, 0};
    default: return {"", 0, 0};
  }
}

double evaluate(Op op, const Leaf& leaf, double a, double b, double c) {
  switch (op) {
#define QUENCH_EVALUATE_OP(name, arguments, cost, value) \
  case Op::k##name: return point_math::name::of(a, b, c);
    QUENCH_FORMULA_OPS(QUENCH_EVALUATE_OP)
#undef QUENCH_EVALUATE_OP
    case Op::kDraw: return point_math::uniform_draw(Key::of(leaf).word(), a, b, c);
    case Op::kLookup: return leaf.table->at(a, b, c);
    case Op::kDecode:
      return leaf.table->values[point_math::bit_field(a, leaf.id, leaf.table->values.size())];
    default: throw std::logic_error("a leaf has no arguments to evaluate");
  }
}

}  // namespace quench::formula

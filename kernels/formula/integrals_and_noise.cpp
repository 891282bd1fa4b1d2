#include "kernels/formula/integrals_and_noise.hpp"

#include "kernels/formula/operators.hpp"

namespace quench::formula {

std::map<std::string, Function> integrals_and_noise() {
  const auto over_box = [](Op op) {
    return Function{1, 1, 0, [op](const Call& call) {
                      const auto of = [op](const Expr& part) { return Expr::apply(op, part); };
                      return within_depth(call[0].each_part(of), call);
                    }};
  };
  const auto white_noise = [](const Call& call) { return Expr::white_noise(call.key); };
  return {{"integral", over_box(Op::kIntegral)},
          {"mean", over_box(Op::kMean)},
          {"white_noise", {0, 0, 0, white_noise}}};
}

}  // namespace quench::formula

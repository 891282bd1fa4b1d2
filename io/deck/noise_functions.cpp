#include "io/deck/noise_functions.hpp"

#include "kernels/formula/parser.hpp"

namespace quench::io {

formula::Function noise_function(ArrayParameters* arrays) {
  const auto build = [arrays](const formula::Call& call) -> Value {
    if (call.arguments.empty()) return formula::functions().at("noise").build(call);
    if (!call[0].re.is_constant() || !(call[0].re.constant() >= 0))
      throw formula::FormulaError("the k_max of 'noise' must be a constant that is not negative",
                                  call.position);
    if (call.key.is_per_member())
      throw formula::FormulaError("noise(k_max) is made for one member at a time", call.position);
    return arrays != nullptr ? arrays->smooth_noise(call) : Expr::draw(call.key);
  };
  return {0, 1, 1, build};
}

// Half a particle in each cell is half a particle in each mode of any orthonormal basis. A stage
// with a cutoff removes the modes beyond it as it begins.
formula::Function vacuum_noise_function(const Expr& cell_volume) {
  const auto build = [cell_volume](const formula::Call& call) -> Value {
    const Expr particles = -Expr::apply(Op::kLog, Expr::draw(call.key)) / 2;
    return unit_phase(2 * Expr::draw(call.key.derived(point_math::scramble))) *
           Expr::apply(Op::kSqrt, particles / cell_volume);
  };
  return {0, 0, 0, build};
}

}  // namespace quench::io

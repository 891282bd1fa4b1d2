#include "kernels/formula/bessel.hpp"

#include <fmt/format.h>

#include <cmath>

#include "kernels/formula/parser.hpp"

namespace quench::formula {
namespace {

Function of_given_order(Op family) {
  return {2, 2, 2, [family](const Call& a) {
            constexpr int kHighestOrder = 100;
            const double order = a[0].re.is_constant() ? a[0].re.constant() : std::nan("");
            if (order != std::round(order) || std::fabs(order) > kHighestOrder) {
              throw FormulaError(fmt::format("a Bessel function's first argument is its order, "
                                             "which must be a whole constant from -{0} to {0}",
                                             kHighestOrder),
                                 a.position);
            }
            return bessel(family, static_cast<int>(order), a[1].re);
          }};
}

Function of_fixed_order(Op family, int order) {
  return {1, 1, 1, [=](const Call& a) { return bessel(family, order, a[0].re); }};
}

}  // namespace

Expr bessel(Op family, int order, const Expr& x) {
  const Expr value = Expr::apply(family, x, std::abs(order));
  return order < 0 && order % 2 != 0 && family != Op::kBesselI ? -value : value;
}

std::map<std::string, Function> bessel_functions() {
  return {{"bessel_j", of_given_order(Op::kBesselJ)}, {"bessel_y", of_given_order(Op::kBesselY)},
          {"bessel_i", of_given_order(Op::kBesselI)}, {"j0", of_fixed_order(Op::kBesselJ, 0)},
          {"j1", of_fixed_order(Op::kBesselJ, 1)},    {"y0", of_fixed_order(Op::kBesselY, 0)},
          {"y1", of_fixed_order(Op::kBesselY, 1)}};
}

bool is_short_bessel_name(const std::string& name) {
  return name == "j0" || name == "j1" || name == "y0" || name == "y1";
}

}  // namespace quench::formula

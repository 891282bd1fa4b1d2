#include "kernels/formula/calculus.hpp"

#include <gtest/gtest.h>

#include "kernels/formula/bessel.hpp"

namespace quench::formula {
namespace {

bool is_variable(const Expr& leaf) { return leaf.op() == Op::kVariable; }

double value_at(const Expr& expr, double x) {
  return Rewriter([&](const Expr& node) {
           return is_variable(node) ? std::optional<Expr>(x) : std::nullopt;
         })(expr)
      .constant();
}

TEST(Calculus, EveryOperationsDerivativeMatchesADifferenceQuotient) {
  const Expr x = Expr::variable(0);
  for (int op = 0; op < static_cast<int>(Op::kDraw); ++op) {
    // Rounding is a staircase, whose slope only a long step shows.
    const double step = static_cast<Op>(op) == Op::kToSingle ? 1 : 1e-6;
    const Expr f = Expr::apply(static_cast<Op>(op), 0.9 * x, 0.5 - x * x, 3 * x);
    const Expr slope = differential(f, [](const Expr& leaf) { return is_variable(leaf) ? 1 : 0; });
    Expr backwards = 0;
    for (const Partial& partial : gradient(f)) backwards = backwards + partial.slope;
    for (const double at : {0.21, 0.57}) {
      EXPECT_NEAR(value_at(backwards, at), value_at(slope, at), 1e-13);
      EXPECT_NEAR(value_at(slope, at),
                  (value_at(f, at + step) - value_at(f, at - step)) / (2 * step), 1e-7)
          << info(static_cast<Op>(op)).name;
    }
  }
}

TEST(Calculus, BesselFunctionsSolveTheirEquations) {
  const Expr x = Expr::variable(0);
  const auto slope = [](const Expr& f) {
    return differential(f, [](const Expr& leaf) { return is_variable(leaf) ? 1 : 0; });
  };
  for (const Op family : {Op::kBesselJ, Op::kBesselY, Op::kBesselI}) {
    for (const int n : {-3, -1, 0, 1, 2, 7}) {
      const Expr f = bessel(family, n, x);
      const Expr factor = (family == Op::kBesselI ? -1 : 1) * x * x - n * n;
      const Expr ratio = (x * x * slope(slope(f)) + x * slope(f)) / (factor * f);
      for (const double at : {0.4, 11.0}) EXPECT_NEAR(value_at(ratio, at), -1, 1e-12) << n;
    }
  }
  EXPECT_EQ(value_at(slope(bessel(Op::kBesselJ, 1, x)), 0), 0.5);
}

TEST(Calculus, AFormulaThatJumpsOrBendsIsNotAffine) {
  const Expr x = Expr::variable(0);
  const Expr other = Expr::apply(Op::kSin, Expr::index(0));
  for (const Expr& straight :
       {other, other * x + 1, select(other, x / other, -x), fma(other, x, x)}) {
    EXPECT_TRUE(is_affine(straight, is_variable));
  }
  for (const Expr& bent :
       {x * x, other / x, less(x, 1), select(x, Expr(1), 2), max(x, 0), fma(x, x, 1)}) {
    EXPECT_FALSE(is_affine(bent, is_variable));
  }
}

}  // namespace
}  // namespace quench::formula

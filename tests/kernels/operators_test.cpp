#include "kernels/formula/operators.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "kernels/formula/bind.hpp"
#include "tests/support/random_formulas.hpp"

namespace quench::formula {
namespace {

Expr with_operators(const std::string& text, const SpellOut& spell_out = {}) {
  const std::map<std::string, Function> operators = operator_functions(2, spell_out);
  const std::map<std::string, Value> names{
      {"x", Expr::coordinate(0)}, {"y", Expr::coordinate(1)}, {"u", Expr::variable(0)}};
  return bind_names(
             parse(text), [&](const Term& name) { return names.at(name.name); }, 0,
             [&](const std::string& name) {
               return operators.contains(name) ? &operators.at(name) : nullptr;
             })
      .re;
}

double at_place(const Expr& expr, double x, double y) {
  const Expr value = Rewriter([&](const Expr& node) -> std::optional<Expr> {
    if (node.op() != Op::kCoordinate) return std::nullopt;
    return node.leaf().id == 0 ? x : y;
  })(expr);
  EXPECT_TRUE(value.is_constant());
  return value.constant();
}

TEST(Operators, SymbolicDerivativesOfRandomFormulasMatchNumericalOnes) {
  constexpr double kH = 1e-3;
  std::mt19937 engine(11);
  for (int trial = 0; trial < 200; ++trial) {
    const std::string text = test::random_formula(engine, 4, {"x", "y", "0.3"});
    const Expr f = with_operators(text);
    const double x = 0.9 - 0.009 * trial;
    const double y = 0.4;
    const auto near = [&](int dx, int dy) { return at_place(f, x + dx * kH, y + dy * kH); };
    const double slope = (8 * (near(1, 0) - near(-1, 0)) - near(2, 0) + near(-2, 0)) / (12 * kH);
    const auto ring = [&](int d) { return near(d, 0) + near(-d, 0) + near(0, d) + near(0, -d); };
    const double laplacian = (16 * ring(1) - ring(2) - 60 * near(0, 0)) / (12 * kH * kH);
    EXPECT_NEAR(at_place(with_operators("dx(" + text + ")"), x, y), slope, 1e-8) << text;
    EXPECT_NEAR(at_place(with_operators("diffuse(2 + x, " + text + ")"), x, y),
                (2 + x) * laplacian + slope, 1e-6)
        << text;
  }
}

TEST(Operators, ARadiusAtTheOriginAndAnOverflowHaveTheirLimits) {
  EXPECT_NEAR(at_place(with_operators("laplacian(exp(-sqrt(x^2 + y^2)^2))"), 0, 0), -4, 1e-12);
  EXPECT_EQ(at_place(with_operators("dx(1/(1 + exp(-x/0.001)))"), -5, 0), 0);
  EXPECT_TRUE(std::isnan(at_place(with_operators("dx(sqrt(x))"), -5, 0)));
}

TEST(Operators, CalculusLeavesJumpsAndFieldsToTheGrid) {
  for (const char* text : {"dx(x > 0)", "dx(abs(x))", "dx(uniform())", "dx(u^2)"})
    EXPECT_EQ(with_operators(text).op(), Op::kFirstDerivative) << text;
  EXPECT_TRUE(with_operators("dx(abs(y))").is(0));
  for (const Expr& node : post_order(std::array{with_operators("dx(u^2)", std::identity{})})) {
    if (is_operator(node.op())) {
      EXPECT_EQ(node.arguments().front().op(), Op::kVariable);
    }
  }
}

TEST(Operators, AMissingAxisAndDeepNestingAreRefused) {
  EXPECT_THROW(with_operators("dz(u)"), FormulaError);
  std::string text = "u";
  for (int depth = 0; depth < kMaxOperatorDepth; ++depth) text = fmt::format("dx({})", text);
  EXPECT_EQ(with_operators(text).uses().operators, kMaxOperatorDepth);
  EXPECT_THROW(with_operators("laplacian(1 + " + text + ")"), FormulaError);
}

}  // namespace
}  // namespace quench::formula

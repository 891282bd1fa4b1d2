// Conditions that rest on NaN, against the truth tables of Kleene's logic.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <limits>
#include <map>
#include <string>

#include "kernels/formula/bind.hpp"
#include "kernels/formula/functions.hpp"
#include "kernels/formula/parser.hpp"

namespace quench::test {
namespace {

constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

// Binds the formula before x has a value, as a deck's is. `few` and `many` are tables.
double value_at(const std::string& text, double x) {
  const std::map<std::string, formula::Function> tables{
      {"few", formula::piecewise_linear({{0, 1}, {1, 2}})},
      {"many", formula::piecewise_linear({{0, 1}, {1, 2}, {2, 2}, {3, 2}, {4, 2}, {5, 2}})}};
  const Value bound = formula::bind_names(
      formula::parse(text),
      [](const formula::Term& /*name*/) { return Value(Expr::coordinate(0)); }, 0,
      [&](const std::string& name) { return tables.contains(name) ? &tables.at(name) : nullptr; });
  return Rewriter([x](const Expr& node) {
           return node.op() == Op::kCoordinate ? std::optional<Expr>(x) : std::nullopt;
         })(bound.re)
      .constant();
}

void expect_value(const std::string& text, double x, double expected) {
  const double value = value_at(text, x);
  EXPECT_TRUE(std::isnan(expected) ? std::isnan(value) : value == expected)
      << text << " gave " << value;
}

TEST(Logic, AndOrAndNotFollowTheTruthTables) {
  // In the order false, unknown, true, `and` is the lesser and `or` the greater.
  const std::array<std::string, 3> conditions{"(x > 0)", "(sqrt(x) < 1)", "(x < 0)"};
  const std::array values{0.0, kUnknown, 1.0};
  for (int a = 0; a < 3; ++a) {
    expect_value("not " + conditions[a], -1, values[2 - a]);
    for (int b = 0; b < 3; ++b) {
      expect_value(conditions[a] + " and " + conditions[b], -1, values[std::min(a, b)]);
      expect_value(conditions[a] + " * " + conditions[b], -1, values[std::min(a, b)]);
      expect_value(conditions[a] + " or " + conditions[b], -1, values[std::max(a, b)]);
    }
  }
}

TEST(Logic, NanComesThroughComparisonsConditionsAndTables) {
  for (const std::string nan : {"sqrt(x)", "log(x)", "x^(1/3)", "asin(2*x)", "(x + 1)/(x + 1)",
                                "mod(1, x + 1)", "(exp(-999*x) - exp(-998*x))", "sqrt(-1)"}) {
    for (const char* comparison : {"<", "<=", ">", ">=", "==", "!="}) {
      expect_value(nan + comparison + "1", -1, kUnknown);
      expect_value(std::string("x") + comparison + nan, -1, kUnknown);
    }
    for (const char* function : {"few(", "many(", "not ("})
      expect_value(function + nan + ")", -1, kUnknown);
    expect_value("if(" + nan + ", 1, 1)", -1, kUnknown);
    expect_value("-2 < x < " + nan, -1, kUnknown);
  }
}

TEST(Logic, AGuardKeepsNanOutAndInfinityIsANumber) {
  expect_value("if(x > 0, sqrt(x) < 1, 7)", -1, 7);
  expect_value("0 < x < sqrt(x)", -1, 0);
  expect_value("(x > 0) * (log(x) < 1) * (sqrt(x) < 1)", -1, 0);
  for (const char* guarded : {"(0 < x < 1) * (sqrt(x) < 0.5)", "2 * (x > 0) * x * (sqrt(x) < 1)",
                              "(sqrt(x) < 1) * 3 * (x > 0)"})
    expect_value(guarded, -1, 0);
  expect_value("2 * (x > 0) * x * (sqrt(x) < 3)", 4, 8);
  expect_value("(1/x > 5) + few(1/x)", 0, 3);
  expect_value("if(sqrt(x) < 1, 3, 4) + (sqrt(x) and 2)", 4, 5);
}

}  // namespace
}  // namespace quench::test

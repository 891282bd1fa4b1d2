#include <gmock/gmock.h>

#include <complex>
#include <numbers>
#include <random>

#include "kernels/formula/bind.hpp"
#include "kernels/formula/program.hpp"

namespace quench::formula {
namespace {

using Complex = std::complex<double>;
using std::numbers::pi;

Value bound(const std::string& text, Complex z = 0) {
  const auto look_up = [&](const Term& name) -> Value {
    if (name.name == "i") return {0, 1};
    if (name.name == "z") return {z.real(), z.imag()};
    throw FormulaError("unknown name", name.position);
  };
  return bind_names(parse(text), look_up, 0);
}

Complex value_of(const std::string& text, Complex z = 0) {
  const Value value = bound(text, z);
  return {value.re.constant(), value.im.constant()};
}

TEST(Formula, FollowsTheRulesOfArithmetic) {
  const std::vector<std::pair<const char*, double>> cases{{"1/2", 0.5},
                                                          {"-2^2", -4},
                                                          {"2^3^2", 512},
                                                          {"2**-1", 0.5},
                                                          {"8/4/2", 1},
                                                          {"1-2-3", -4},
                                                          {"2*-3", -6},
                                                          {"+.5e1", 5},
                                                          {"1.E2", 100},
                                                          {" 1 +\t2\r\n", 3},
                                                          {"(-8)^3", -512},
                                                          {"0 < 2 < 1", 0},
                                                          {"0 < 0.5 <= 1", 1},
                                                          {"3 > 2 >= 2", 1},
                                                          {"1 != 2", 1},
                                                          {"1 == 2", 0},
                                                          {"not 0 and 0", 0},
                                                          {"1 or 1 and 0", 1},
                                                          {"not 1 < 0", 1},
                                                          {"if(0, 1/0, 2)", 2},
                                                          {"mod(-1, 3)", 2},
                                                          {"mod(1, -3)", -2},
                                                          {"min(3, 1, 2)", 1},
                                                          {"max(3, 1, 4)", 4},
                                                          {"clamp(5, 0, 2)", 2},
                                                          {"sign(-3)", -1},
                                                          {"floor(-0.5)", -1},
                                                          {"ceil(0.5)", 1},
                                                          {"atan2(1, -1)", 3 * pi / 4},
                                                          {"log10(1000)", 3},
                                                          {"erf(0.3) + erfc(0.3)", 1},
                                                          {"sech(0.7) * cosh(0.7)", 1},
                                                          {"abs(3 + 4*i)", 5},
                                                          {"arg(i)", pi / 2},
                                                          {"re(i*i) + im(conj(2*i))", -3}};
  for (const auto& [text, expected] : cases) {
    EXPECT_NEAR(std::abs(value_of(text) - expected), 0, 1e-15) << text;
  }
}

TEST(Formula, TheModifiedBesselFunctionAgreesWithTheStandardLibrary) {
  for (const int order : {0, 1, 5, 100}) {
    for (const double x : {0.1, 3.0, 60.0, 700.0}) {
      const double value = value_of("bessel_i(" + std::to_string(order) + ", z)", x).real();
      EXPECT_NEAR(value / std::cyl_bessel_i(order, x), 1, 1e-12) << order << " at " << x;
    }
  }
  EXPECT_EQ(value_of("bessel_i(3, 0)").real(), 0);
  EXPECT_EQ(value_of("bessel_i(3, -1e9)").real(), -HUGE_VAL);
  EXPECT_TRUE(std::isnan(value_of("bessel_i(3, sqrt(-1))").real()));
}

TEST(Formula, RealArgumentsGiveRealResults) {
  EXPECT_TRUE(std::isnan(value_of("sqrt(-1)").real()));
  EXPECT_NEAR(std::abs(value_of("sqrt(-1 + 0*i)") - Complex(0, 1)), 0, 1e-15);
}

TEST(Formula, ComplexFunctionsAgreeWithTheStandardLibrary) {
  std::mt19937 engine(1);
  std::uniform_real_distribution draw(-2.0, 2.0);
  for (int trial = 0; trial < 100; ++trial) {
    const Complex z(draw(engine), draw(engine));
    const std::vector<std::pair<const char*, Complex>> cases{
        {"sin(z)", sin(z)},    {"cos(z)", cos(z)},     {"tan(z)", tan(z)},
        {"sinh(z)", sinh(z)},  {"cosh(z)", cosh(z)},   {"tanh(z)", tanh(z)},
        {"exp(z)", exp(z)},    {"log(z)", log(z)},     {"sqrt(z)", sqrt(z)},
        {"1/z", 1.0 / z},      {"z^-3", pow(z, -3.0)}, {"z^z", pow(z, z)},
        {"2^z", pow(2.0, z)},  {"z^0.3", pow(z, 0.3)}, {"sech(z)", 1.0 / cosh(z)},
        {"asin(z)", asin(z)},  {"acos(z)", acos(z)},   {"atan(z)", atan(z)},
        {"log10(z)", log10(z)}};
    for (const auto& [text, expected] : cases) {
      EXPECT_LT(std::abs(value_of(text, z) / expected - 1.0), 1e-13) << text << " at " << z;
    }
  }
}

TEST(Formula, TheComplexArcsineSurvivesLargeArguments) {
  for (const Complex z : {Complex(3e7, 1e8), Complex(3e7, -1e8)}) {
    EXPECT_LT(std::abs(value_of("asin(z)", z) - asin(z)), 1e-14);
  }
}

TEST(Formula, ErrorsPointAtTheirCause) {
  const std::vector<std::pair<const char*, std::size_t>> cases{
      {"1 + * 2", 4},     {"2 z", 2},           {"1 + nope", 4},
      {"1 + sine(1)", 4}, {"3 * sin(1, 2)", 4}, {"1 $ 2", 2},
      {"1 + 2)", 5},      {"1 +", 3},           {"", 0},
      {"1 + floor(i)", 4}};
  for (const auto& [text, position] : cases) {
    const auto read = [source = text] { bound(source); };
    EXPECT_THAT(read,
                testing::Throws<FormulaError>(testing::Property(&FormulaError::position, position)))
        << text;
  }
}

TEST(Formula, InputPastTheLimitsIsRefused) {
  EXPECT_THROW(parse(std::string(kMaxNesting + 1, '(') + "1" + std::string(kMaxNesting + 1, ')')),
               FormulaError);
  EXPECT_THROW(parse(std::string(kMaxFormulaBytes, ' ') + "1"), FormulaError);
}

TEST(Formula, AnyTextIsEitherAFormulaOrAFormulaError) {
  const std::vector<std::string> tokens{"1",    "2.5", "z",    "i", "+", "-",   "*",     "/",
                                        "^",    "(",   ")",    ",", "<", "==",  " and ", " not ",
                                        "sin(", "if(", "min(", "e", ".", "\xE2"};
  std::mt19937 engine(2);
  int valid = 0;
  for (int trial = 0; trial < 20'000; ++trial) {
    std::string text;
    for (auto count = engine() % 8; count > 0; --count) text += tokens[engine() % tokens.size()];
    try {
      valid += bound(text).re.is_constant() ? 1 : 0;
    } catch (const FormulaError& error) {
      EXPECT_LE(error.position(), text.size()) << text;
    }
  }
  EXPECT_GT(valid, 100);
}

TEST(Formula, SharedPartsStayShared) {
  constexpr int kDepth = 100'000;  // written out, it would have 2^100000 terms
  Expr chain = Expr::index(0);
  for (int i = 0; i < kDepth; ++i) chain = chain * chain;
  EXPECT_EQ(Program({&chain, 1}).instructions.size(), kDepth + 1);
}

TEST(PointMath, HalfTurnPolynomialsAreRightToRounding) {
  std::mt19937 engine(3);
  std::uniform_real_distribution draw(-40.0F, 40.0F);
  for (int trial = 0; trial < 10'000; ++trial) {
    const float x = draw(engine);
    const auto exact = Complex(std::polar(1.0L, std::numbers::pi_v<long double> * x));
    ASSERT_NEAR(point_math::sin_pi<double>(x), exact.imag(), 5e-16) << x;
    ASSERT_NEAR(point_math::cos_pi<double>(x), exact.real(), 5e-16) << x;
    ASSERT_NEAR(point_math::sin_pi(x), exact.imag(), 3e-7) << x;
    ASSERT_NEAR(point_math::cos_pi(x), exact.real(), 3e-7) << x;
  }
}

}  // namespace
}  // namespace quench::formula

#include <gtest/gtest.h>

#include <numbers>

#include "solvers/equations/problem.hpp"
#include "solvers/integrators/etdrk4.hpp"
#include "tests/support/decks.hpp"

namespace quench::equations {
namespace {

using Number = std::complex<double>;

LinearSplit split_of(const std::string& rate) {
  const io::Deck deck = test::equations_deck({"equations.u=" + rate});
  return {dynamic_cast<const EquationsProblem&>(*deck.problem).system(0).rates.front(), 0, 2};
}

TEST(LinearSplit, FindsLinearTermsHoweverTheyAreNested) {
  const LinearSplit split =
      split_of("laplacian(u^3 - u - laplacian(u)/4) - dx(2*(dy(u) + v)) + 0.5*u*(1 - u)");
  EXPECT_EQ(split.linear, (Polynomial{{{{0, 0, 0, 0}}, 0.5},
                                      {{{0, 0, 0, 1}}, -1},
                                      {{{0, 0, 0, 2}}, -0.25},
                                      {{{1, 1, 0, 0}}, -2}}));
  EXPECT_EQ(split.rest.size(), 3);
}

TEST(LinearSplit, InventsNoTermThatTheRestWouldHaveToCancel) {
  for (const char* rate : {"t*laplacian(u) + x*u + laplacian(v)", "(u - 300)^3",
                           "diffuse(301 - u, u)", "1000*(1 - exp(-x^2/2000))*u"}) {
    EXPECT_TRUE(split_of(rate).linear.empty()) << rate;
  }
}

TEST(LinearSplit, AComplexFieldsConjugateBelongsToTheRest) {
  const LinearSplit split = split_of("(1 + 2*i)*laplacian(u) + 3*conj(u)");
  EXPECT_EQ(split.linear, (Polynomial{{{{0, 0, 0, 1}}, {1, 2}}}));
  EXPECT_EQ(split.rest.size(), 1);
  EXPECT_TRUE(split_of("i*dx(u) - u").rest.empty());
}

// Kassam and Trefethen's mean over a circle, far from the cancellation at 0.
TEST(Etdrk4Weights, MatchContourIntegralsNearZeroAndFarFromIt) {
  constexpr int kNodes = 64;
  for (const Number z : {Number(0), Number(1e-9), Number(-1e-4, 1e-3), Number(0, 0.99),
                         Number(-1.01), Number(0, 6.3), Number(-800)}) {
    std::array<Number, 5> expected{};
    for (int node = 0; node < kNodes; ++node) {
      const Number w = z + std::polar(2.5, 2 * std::numbers::pi * (node + 0.5) / kNodes);
      const Number e = std::exp(w);
      const std::array values{std::exp(w / 2.0), (std::exp(w / 2.0) - 1.0) / w,
                              (-4.0 - w + e * (4.0 - 3.0 * w + w * w)) / (w * w * w),
                              2.0 * (2.0 + w + e * (w - 2.0)) / (w * w * w),
                              (-4.0 - 3.0 * w - w * w + e * (4.0 - w)) / (w * w * w)};
      for (std::size_t i = 0; i < values.size(); ++i) expected[i] += values[i] / double{kNodes};
    }
    const std::vector<Value> weights = etdrk4_weights({z.real(), z.imag()}, 1);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      EXPECT_LT(std::abs(Number(weights[i].re.constant(), weights[i].im.constant()) - expected[i]),
                5e-15)
          << "weight " << i << " at " << z;
    }
  }
}

}  // namespace
}  // namespace quench::equations

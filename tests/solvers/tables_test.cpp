// Tables and interpolated arrays: their bounds, and the steps that land on their rows.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "kernels/formula/bounds.hpp"
#include "kernels/formula/multilinear.hpp"
#include "kernels/formula/piecewise_linear.hpp"
#include "solvers/stage/time_resolution.hpp"

namespace quench {
namespace {

using formula::Switching;
using formula::Table;
using RandomRows = std::vector<std::array<double, 2>>;

// The rows start at 0.3, and end before 1.3.
RandomRows random_rows(int count, std::mt19937& random) {
  std::uniform_real_distribution<double> unit;
  RandomRows rows;
  for (int i = 0; i < count; ++i)
    rows.push_back({0.3 + (i == 0 ? 0 : i + unit(random) / 2) / count, unit(random)});
  return rows;
}

// By constant folding, which shares no code with a Tape.
double table_at(const Table& table, double x) { return table(x).constant(); }

void expect_exact_bounds(const RandomRows& rows, formula::TableStyle style, Interval span) {
  constexpr double kBeside = 1e-13;
  const Table table(rows, style);
  Interval exact = Interval::none();
  const auto sample = [&](double x) {
    if (span.contains(x)) exact.include(table_at(table, x));
  };
  sample(span.lower);
  sample(span.upper);
  for (const double turn : {-1, 0, 1}) {
    for (const auto& [x, y] : rows) sample(x + turn + kBeside);
    sample(rows[0][0] + turn - kBeside);
  }
  const Expr call = table(kTime);
  const formula::Enclosure found = Bounds(call)([&](const Expr& /*leaf*/) { return span; });
  EXPECT_NEAR(found.range.lower, exact.lower, 1e-8);
  EXPECT_NEAR(found.range.upper, exact.upper, 1e-8);
  if (style.has_steps) {
    EXPECT_EQ(found.switching, exact.is_point() ? Switching::kNone : Switching::kJump);
  }
  EXPECT_EQ(formula::PointValues(call)([&](const Expr& /*leaf*/) { return span.lower; }),
            table_at(table, span.lower));
}

TEST(Tables, HaveExactBounds) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> unit;
  for (int trial = 0; trial < 300; ++trial) {
    SCOPED_TRACE(trial);
    const RandomRows rows = random_rows(std::array{2, 4, 19, 256, 300}[trial % 5], random);
    const double lower = 1.5 * unit(random) - 0.5;
    expect_exact_bounds(rows, {trial % 2 == 0, trial % 3 == 0 ? 0.0 : 1.0},
                        {lower, lower + 1.2 * std::pow(unit(random), 3)});
  }
}

void expect_steps_to_end_on_rows(const RandomRows& rows, formula::TableStyle style) {
  Stage stage;
  stage.start = 1000.3;
  stage.duration = 3;
  stage.stepping = FixedSteps{1};
  const Expr source = (2 + Table(rows, style)(kTime)) * Expr::coordinate(0);
  const TimeResolution resolution({&source, 1}, stage);
  double time = 0;
  for (std::size_t row = 1; row < 3 * rows.size(); ++row) {
    time += resolution.longest_step(time, stage.duration - time);
    const std::size_t turns = row / rows.size();
    ASSERT_NEAR(time, static_cast<double>(turns) + rows[row % rows.size()][0] - 0.3, 1e-11) << row;
  }
}

TEST(Tables, EndAnAdaptiveStepOnEveryRowAndSeam) {
  std::mt19937 random(2);
  for (const int count : {2, 5, 3000}) {
    for (const bool has_steps : {false, true})
      expect_steps_to_end_on_rows(random_rows(count, random), {has_steps, 1});
  }
}

TEST(Multilinear, IsBoundedExactlyOnSmallBoxes) {
  std::mt19937 random(3);
  std::uniform_real_distribution<double> unit;
  formula::LookupTable array{{5, 4, 6}, std::vector<double>(120)};
  for (double& value : array.values) value = unit(random);
  const auto shared = std::make_shared<const formula::LookupTable>(array);
  const Expr call =
      formula::multilinear(shared, {Expr::coordinate(0), Expr::coordinate(1), Expr::coordinate(2)});
  Bounds bounds(call);
  formula::PointValues values(call);
  for (int trial = 0; trial < 100; ++trial) {
    // The box's faces and the nodes lie on a lattice of quarters, which the samples cover.
    const auto quarters = [&] { return static_cast<double>(random() % 24) / 4 - 1; };
    const std::array lower{quarters(), quarters(), quarters()};
    Interval exact = Interval::none();
    for (unsigned i = 0; i < 64; ++i) {
      const std::array at{lower[0] + (i & 3U) / 4.0, lower[1] + (i >> 2U & 3U) / 4.0,
                          lower[2] + (i >> 4U) / 4.0};
      const double value = formula::multilinear(shared, {at[0], at[1], at[2]}).constant();
      ASSERT_NEAR(values([&](const Expr& leaf) { return at.at(leaf.leaf().id); }), value, 1e-15);
      exact.include(value);
    }
    const Interval found = bounds([&](const Expr& leaf) {
                             const double first = lower.at(leaf.leaf().id);
                             return Interval{first, first + 0.75};
                           }).range;
    EXPECT_NEAR(found.lower, exact.lower, 1e-15);
    EXPECT_NEAR(found.upper, exact.upper, 1e-15);
  }
}

}  // namespace
}  // namespace quench

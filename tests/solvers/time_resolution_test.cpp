#include "solvers/stage/time_resolution.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/formula/bind.hpp"
#include "kernels/formula/tape.hpp"

namespace quench {
namespace {

// A formula of t, t_stage, x, y, a field u and a table, on a stage with steps of 0.01.
class TimedFormula {
 public:
  explicit TimedFormula(const std::string& text, Index steps = 1000, double start = 0)
      : formula_(read(text)), resolution_({&formula_, 1}, stage_of(steps, start)), steps_(steps) {}

  const TimeResolution* operator->() const { return &resolution_; }

  [[nodiscard]] std::vector<Index> parts() const {
    std::vector<Index> all;
    while (std::ssize(all) < steps_) {
      const auto [parts, until] = resolution_.division_at(std::ssize(all));
      all.resize(until, parts);
    }
    return all;
  }
  [[nodiscard]] Index most_parts() const { return std::ranges::max(parts()); }

  // The midpoint rule on the divided steps.
  [[nodiscard]] double integral() const {
    formula::PointValues values(formula_);
    double sum = 0;
    double begin = 0;
    for (const Index count : parts()) {
      const double length = kStep / static_cast<double>(count);
      for (Index part = 0; part < count; ++part) {
        const double time = begin + (static_cast<double>(part) + 0.5) * length;
        sum += length * values([&](const Expr& /*leaf*/) { return time; });
      }
      begin += kStep;
    }
    return sum;
  }

  // The ends of the longest adaptive steps up to t_stage = 10.
  [[nodiscard]] std::vector<double> ends() const {
    std::vector<double> all;
    for (double time = 0; time < 10 - 1e-14 && all.size() < 10'000; all.push_back(time))
      time += resolution_.longest_step(time, 10 - time);
    return all;
  }

 private:
  static constexpr double kStep = 0.01;

  static Expr read(const std::string& text) {
    const std::map<std::string, Expr> names{{"t", kTime},
                                            {"t_stage", kStageTime},
                                            {"x", Expr::coordinate(0)},
                                            {"y", Expr::coordinate(1)},
                                            {"u", Expr::variable(0)}};
    const formula::Function table = formula::piecewise_linear(
        {{0, 0}, {1, 1}, {2, 0}, {3, 0}, {3.001, 500}, {3.002, 0}, {7, 0}});
    return formula::bind_names(
               formula::parse(text), [&](const formula::Term& term) { return names.at(term.name); },
               0, [&](const std::string& name) { return name == "table" ? &table : nullptr; })
        .re;
  }

  static Stage stage_of(Index steps, double start) {
    Stage stage;
    stage.grid = {2, {256, 256, 1}, {-10, -10, -0.5}, {10, 10, 0.5}};
    stage.start = start;
    stage.duration = kStep * static_cast<double>(steps);
    stage.stepping = FixedSteps{steps};
    return stage;
  }

  Expr formula_;
  TimeResolution resolution_;
  Index steps_;
};

TEST(TimeResolution, KnowsWhetherAnythingDependsOnTime) {
  EXPECT_TRUE(TimedFormula("x^2 + u")->is_constant());
  EXPECT_FALSE(TimedFormula("t_stage * u")->is_constant());
  EXPECT_EQ(TimedFormula("t * x")->longest_step(1, 5), 5);
}

TEST(TimeResolution, DividesNothingThatTheStepResolves) {
  for (const char* text : {"t > 1",
                           "t > 0",
                           "t > 0.033",
                           "t <= 0",
                           "t < 2.555",
                           "min(t/10, 1)",
                           "min(t/0.02, 1)",
                           "(t > 1.005) * cos(10*t)",
                           "tanh((t - 3)/1e-5)",
                           "sin(90*t) * u",
                           "exp(-(t - 5)^2/0.03^2)",
                           "t^3 * exp(-(t - 5)^2/0.05^2)",
                           "sqrt(t)",
                           "exp(-20*t)",
                           "exp(30*t)",
                           "1/(10.5 - t)",
                           "sqrt(10 - t)",
                           "floor(t)",
                           "2 < t < 4",
                           "sin(t)^2 + cos(t)^2",
                           "(t < 0) * sin(1e4*t)",
                           "(x - sin(t))^2",
                           "exp(-((x - t)^2 + y^2)/0.04)",
                           "cos(3*x - 50*t)",
                           "abs(x - t) < 1",
                           "x > t",
                           "(x*cos(t) + y*sin(t))^2"})
    EXPECT_EQ(TimedFormula(text).most_parts(), 1) << text;
}

TEST(TimeResolution, WeighsShortPulses) {
  const double root_pi = std::sqrt(std::numbers::pi);
  for (const auto& [text, weight] :
       std::map<std::string, double>{{"exp(-(t - 2.5571)^2/1e-8)", 1e-4 * root_pi},
                                     {"exp(-(t - 2.56)^2/0.004^2)", 0.004 * root_pi},
                                     {"sech((t - 1.2345)/1e-3)", 1e-3 * std::numbers::pi},
                                     {"1/(1 + ((t - 5.003)/1e-3)^2)", 1e-3 * std::numbers::pi},
                                     {"1.0012 < t < 1.0015", 3e-4},
                                     {"(t > 1.003) - (t > 1.107)", 0.104},
                                     {"tanh((t - 4)/1e-5) - tanh((t - 4.002)/1e-5)", 0.004},
                                     {"t < 1e-3", 1e-3},
                                     {"exp(-t/2e-3)", 2e-3},
                                     {"mod(t, 0.7) < 0.002", 15 * 0.002},
                                     {"mod(t, 0.001) < 0.00013", 1.3},
                                     {"max(0, 1 - abs(t - 3.004)/0.013)", 0.013},
                                     {"table(t)", 1.5}})
    EXPECT_NEAR(TimedFormula(text).integral(), weight, 0.012 * weight) << text;
}

TEST(TimeResolution, DividesOnlyTheStepsNearAPulse) {
  for (const char* text : {"x * exp(-(t - 5)^2/1e-6)", "sin(t) + 1e-3 * exp(-(t - 5)^2/1e-6)"}) {
    const std::vector<Index> parts = TimedFormula(text).parts();
    EXPECT_GT(parts[500], 10) << text;
    EXPECT_LT(parts[500], 40) << text;
    EXPECT_GE(std::ranges::count(parts, 1), 996) << text;
  }
}

TEST(TimeResolution, KeepsAnOscillationToAboutARadian) {
  for (const auto& [text, radians] : std::map<std::string, double>{{"sin(150*t)", 1.5},
                                                                   {"5 + cos(628.3185*t)", 6.28},
                                                                   {"u * sin(1e5*t)", 1000},
                                                                   {"sin(u - 2000*t)", 20},
                                                                   {"cos(2*x - 900*t)", 9}}) {
    const auto [fewest, most] = std::ranges::minmax(TimedFormula(text, 300).parts());
    EXPECT_GE(fewest, 0.8 * radians) << text;
    EXPECT_LE(most, 1.2 * radians + 1) << text;
  }
}

TEST(TimeResolution, SeesAnObstacleThatHopsOverItsOwnWidth) {
  const TimedFormula obstacle("x^2 + 5*exp(-((x - 100*(t - 4))^2 + (y - 3)^2)/0.04)");
  EXPECT_GE(obstacle->division_at(400).parts, 5);
  EXPECT_EQ(obstacle->division_at(900).parts, 1);
  EXPECT_LE(obstacle->longest_step(0, 10), 4);
  EXPECT_LT(obstacle.ends().size(), 200);
}

TEST(TimeResolution, DividesAlikeWhateverTheDurationAndTheOrderOfQuestions) {
  const char* const text = "exp(-(t - 2.995)^2/1e-5) + (mod(t, 1) < 0.05)";
  const TimedFormula endless(text, 1'000'000'000);
  const std::vector<Index> parts = TimedFormula(text, 300).parts();
  for (Index step = 299; step >= 0; --step)
    EXPECT_EQ(endless->division_at(step).parts, parts[step]);
  EXPECT_GT(TimedFormula("sin(t)", 1'000'000'000)->division_at(900'000'000).until, 900'003'000);
}

TEST(TimeResolution, LandsOnEachSwitchOnce) {
  const auto expect_ends = [](const TimedFormula& formula, const std::vector<double>& expected) {
    const std::vector<double> ends = formula.ends();
    ASSERT_EQ(ends.size(), expected.size()) << testing::PrintToString(ends);
    for (std::size_t i = 0; i < ends.size(); ++i) EXPECT_NEAR(ends[i], expected[i], 1e-11);
  };
  expect_ends(TimedFormula("u * (1 < t <= 1.0001)"), {1, 1.0001, 10});
  expect_ends(TimedFormula("(t > 1000) + (t >= 1003.3) + (t_stage < 10)", 1000, 1000), {3.3, 10});
  expect_ends(TimedFormula("mod(t, 3) + min(t/7, 1)"), {3, 6, 7, 9, 10});
  expect_ends(TimedFormula("table(t)"), {1, 2, 3, 3.001, 3.002, 10});
}

TEST(TimeResolution, StepsOntoASmoothPulseWithoutCreeping) {
  for (const char* text : {"exp(-(t - 3.3)^2/1e-6)", "t * sech((t - 3.3)/1e-3)",
                           "t^2 + 1e-3/(1 + (t - 3.3)^2/1e-6)"}) {
    const std::vector<double> ends = TimedFormula(text).ends();
    EXPECT_LT(ends.size(), 60) << text;
    const auto after = std::ranges::upper_bound(ends, 3.3);
    ASSERT_NE(after, ends.begin()) << text;
    EXPECT_LT(*after - *std::prev(after), 1e-2) << text;
  }
}

TEST(TimeResolution, TakesLessThanAPeriodInAStep) {
  for (const char* text : {"sin(6.283185307179586*t)", "cos(x - 6.283185307179586*t)"}) {
    const std::size_t steps = TimedFormula(text).ends().size();
    EXPECT_GE(steps, 10) << text;
    EXPECT_LE(steps, 60) << text;
  }
}

TEST(TimeResolution, DoesNotCreepWhereBoundsOverestimate) {
  for (const char* text : {"sin(t)^2 + cos(t)^2", "sqrt(t^2 + 2*t + 1) - t", "t - t > 0", "t^0.1",
                           "t^10", "x > t", "abs(x - t)", "sin(t)/(t + 1e-300)"})
    EXPECT_LT(TimedFormula(text).ends().size(), 20) << text;
}

}  // namespace
}  // namespace quench

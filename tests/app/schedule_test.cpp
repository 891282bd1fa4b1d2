// A Schedule picks the right steps, at a cost that does not grow with their number.
#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <set>

#include "app/setup/output_schedule.hpp"

namespace quench::app {
namespace {

std::set<Index> due_steps(const Schedule& schedule, Index last) {
  std::set<Index> steps;
  for (Index step = 0; step <= last; ++step) {
    if (schedule.is_due(static_cast<double>(step))) steps.insert(step);
  }
  return steps;
}

TEST(Schedule, HoldsBothEndsAndTheNearestStepToEachMultiple) {
  std::mt19937 engine(7);
  for (int trial = 0; trial < 1000; ++trial) {
    const double interval = std::exp(std::uniform_real_distribution(-2.0, 6.0)(engine));
    const auto last = static_cast<Index>(engine() % 200);
    std::set<Index> expected{last};
    for (int i = 0; i * interval < static_cast<double>(last); ++i) {
      expected.insert(std::llround(i * interval));
    }
    const Schedule schedule(interval, static_cast<double>(last));
    ASSERT_EQ(due_steps(schedule, last), expected) << interval << " of " << last;
    ASSERT_EQ(schedule.count(), expected.size());
  }
}

TEST(Schedule, ExtremeIntervalsCostNoTime) {
  constexpr Index kLast = 1'000'000'000'000;
  EXPECT_EQ(Schedule(1e-300, kLast).count(), kLast + 1);
  EXPECT_EQ(Schedule(1e300, kLast).count(), 2);
}

}  // namespace
}  // namespace quench::app

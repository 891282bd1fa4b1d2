#include "kernels/cuda/plan/sweep_plan.hpp"

#include <gtest/gtest.h>

#include "tests/emulator/emulated_backend.hpp"

namespace quench::cuda {
namespace {

constexpr DeviceLimits kA100{108, 163 << 10, 164 << 10, 2048, 40 << 20};
constexpr DeviceLimits kDesktopCard{46, 99 << 10, 100 << 10, 1536, 4 << 20};

bool has_small_factors(Index n) {
  for (const int prime : {2, 3, 5}) {
    while (n % prime == 0) n /= prime;
  }
  return n == 1;
}

void expect_a_plan_that_fits(const SweepSpec& spec, const DeviceLimits& card) {
  const std::optional<SweepPlan> plan = plan_sweep(spec, card);
  ASSERT_EQ(plan.has_value(),
            spec.length >= 16 && spec.length <= 4096 && has_small_factors(spec.length));
  if (!plan) return;
  EXPECT_EQ(plan->length(), spec.length);
  EXPECT_GE(plan->radices.size(), 2);
  EXPECT_GE(plan->blocks, 1);
  EXPECT_LE(plan->block_threads(), 1024);
  EXPECT_LE(plan->block_threads() * plan->blocks, card.threads_per_multiprocessor);
  EXPECT_LE(plan->shared_bytes(spec.arithmetic), card.shared_bytes_per_block);
}

TEST(SweepPlan, EveryPromisedLengthFitsEveryCard) {
  for (Index length = 1; length <= 5000; ++length) {
    SCOPED_TRACE(length);
    for (const DeviceLimits& card : {emulator::kH100, kA100, kDesktopCard}) {
      for (const Index lines : {1, 300, 1 << 20}) {
        expect_a_plan_that_fits({0, length, lines, Basis::kFourier, Precision::kSingle, {}, {}},
                                card);
        expect_a_plan_that_fits({1, length, lines, Basis::kFourier, Precision::kDouble, {}, {}},
                                card);
        expect_a_plan_that_fits({2, length, lines, Basis::kSine, Precision::kDouble, {}, {}}, card);
      }
    }
  }
}

}  // namespace
}  // namespace quench::cuda

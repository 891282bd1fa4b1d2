#include <gtest/gtest.h>

#include "kernels/cuda/plan/sweep_plan.hpp"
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

void expect_a_shape_that_fits(const SweepSpec& spec, const DeviceLimits& card) {
  const std::optional<SweepShape> shape = choose_shape(spec, card);
  ASSERT_EQ(shape.has_value(),
            spec.length >= 16 && spec.length <= 4096 && has_small_factors(spec.length));
  if (!shape) return;
  EXPECT_EQ(shape->length(), spec.length);
  EXPECT_GE(shape->radices.size(), 2);
  EXPECT_GE(shape->blocks, 1);
  EXPECT_LE(shape->block_threads(), 1024);
  EXPECT_LE(shape->block_threads() * shape->blocks, card.threads_per_multiprocessor);
  EXPECT_LE(shape->shared_bytes(spec.arithmetic), card.shared_bytes_per_block);
}

TEST(SweepShape, EveryPromisedLengthFitsEveryCard) {
  for (Index length = 1; length <= 5000; ++length) {
    SCOPED_TRACE(length);
    for (const DeviceLimits& card : {emulator::kH100, kA100, kDesktopCard}) {
      for (const Index lines : {1, 300, 1 << 20}) {
        expect_a_shape_that_fits({0, length, lines, Basis::kFourier, Precision::kSingle, {}, {}},
                                 card);
        expect_a_shape_that_fits({1, length, lines, Basis::kFourier, Precision::kDouble, {}, {}},
                                 card);
        expect_a_shape_that_fits({2, length, lines, Basis::kSine, Precision::kDouble, {}, {}},
                                 card);
      }
    }
  }
}

}  // namespace
}  // namespace quench::cuda

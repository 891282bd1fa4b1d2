#include "kernels/buffer_recycler.hpp"

#include <gtest/gtest.h>

namespace quench::test {
namespace {

TEST(BufferRecycler, ReusesSmallBuffersOnceTheirWorkIsDoneAndFreesAllInTheEnd) {
  Index held = 0;
  int waits = 0;
  const auto allocate = [&](Index bytes) {
    held += bytes;
    return Buffer(std::allocator<std::byte>().allocate(bytes), [&held, bytes](std::byte* memory) {
      held -= bytes;
      std::allocator<std::byte>().deallocate(memory, bytes);
    });
  };
  Buffer survivor;
  {
    BufferRecycler recycler(allocate, [&] { ++waits; }, 100, 150);
    survivor = recycler.take(80);
    const std::byte* const first = survivor.get();
    survivor.reset();
    EXPECT_EQ(waits, 1);
    survivor = recycler.take(80);
    EXPECT_EQ(survivor.get(), first);
    EXPECT_NE(recycler.take(80).get(), first);
    recycler.take(100);
    EXPECT_EQ(held, 160);  // the large one is not kept
    recycler.take(90);
    EXPECT_EQ(held, 170);  // 80 and 90 do not fit together
  }
  survivor = Buffer();
  EXPECT_EQ(held, 0);
}

}  // namespace
}  // namespace quench::test

// Runs under mpirun, on any number of ranks.
#include "solvers/domain/transposer.hpp"

#include <random>

#include "tests/support/arrays.hpp"
#include "tests/support/devices.hpp"

namespace quench::test {
namespace {

// Each point's place in the whole grid.
Values places(const Index3& points, const Block& block) {
  Values values;
  for_each_point(block.count, [&](Index3 p, Index) {
    for (int axis = 0; axis < kAxes; ++axis) p[axis] += block.first[axis];
    values.emplace_back(p[0] + points[0] * (p[1] + points[1] * p[2]));
  });
  return values;
}

Index3 random_grid(std::mt19937& engine) {
  Index3 points{};
  for (Index& count : points) count = engine() % 3 == 0 ? 1 : static_cast<Index>(1 + engine() % 14);
  return points;
}

TEST(Decomposition, GivesEveryPointToOneRankAndNoRankNothing) {
  std::mt19937 engine(5);
  for (int trial = 0; trial < 500; ++trial) {
    const Index3 points = random_grid(engine);
    const Decomposition split =
        Decomposition::in_slabs(points, static_cast<int>(1 + engine() % 16));
    for (const Layout layout : {Layout::kHome, Layout::kTurned}) {
      std::vector<int> owners(Block{.count = points}.points());
      for (int rank = 0; rank < split.ranks(); ++rank) {
        const Values held = places(points, split.block(layout, rank));
        EXPECT_FALSE(held.empty());
        for (const Complex& place : held) ++owners.at(static_cast<std::size_t>(place.real()));
      }
      EXPECT_EQ(owners, std::vector<int>(owners.size(), 1));
    }
  }
}

class Transposing : public OnDevice {};
QUENCH_ON_DEVICES(Transposing, kCpu, kGpu);

TEST_P(Transposing, MovesEveryPointToItsPlaceInChunksOfAnySize) {
  const Communicator world = Communicator::world();
  if (world.size() == 1) GTEST_SKIP() << "needs mpirun";
  std::mt19937 engine(6);
  for (int trial = 0; trial < 40; ++trial) {
    const Index3 points = random_grid(engine);
    const auto chunk_bytes = static_cast<Index>(16 * (5 + engine() % 60));
    const Decomposition split = Decomposition::in_slabs(points, world.size());
    const std::optional<Communicator> ranks = world.first(split.ranks());
    if (!ranks || !split.transposes()) continue;
    Transposer transposer(backend(), *ranks, split, {}, chunk_bytes);
    for (const Layout layout : {Layout::kHome, Layout::kTurned}) {
      const Block before = split.block(layout, ranks->rank());
      const Block after = split.block(other(layout), ranks->rank());
      const Array from(backend(), {}, before.count, places(points, before));
      const Array to(backend(), {}, after.count);
      transposer.run(from.view().data, layout, to.view().data);
      EXPECT_EQ(to.values(), places(points, after)) << "trial " << trial;
    }
  }
}

}  // namespace
}  // namespace quench::test

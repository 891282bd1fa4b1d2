// Runs under mpirun, on any number of ranks.
#include <random>

#include "solvers/fields/domain.hpp"
#include "tests/support/arrays.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/transports.hpp"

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
  if (engine() % 2 == 0) points[0] += 30;  // wide enough to be cut
  return points;
}

TEST(Decomposition, GivesEveryPointToOneRankAndNoRankNothing) {
  std::mt19937 engine(5);
  for (int trial = 0; trial < 500; ++trial) {
    const Index3 points = random_grid(engine);
    const Decomposition split =
        Decomposition::in_slabs(points, static_cast<int>(1 + engine() % 16));
    for (const Layout layout : {Layout::kPrimary, Layout::kTransposed}) {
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
QUENCH_ON_DEVICES(Transposing, kCpu, kEmulatedForward, kGpu);

void expect_transposes(Domain& domain) {
  const Index3& points = domain.grid().points;
  domain.reserve_fields({.complex = 1});
  Field field = domain.make_field(quench::kComplex);
  const Values start = places(points, domain.block());
  domain.backend().copy(field.memory(), std::as_bytes(std::span(start)).data(),
                        std::ssize(start) * Index{sizeof(Complex)});
  for (const Layout layout : {Layout::kTransposed, Layout::kPrimary, Layout::kTransposed}) {
    domain.ensure_layout(field, layout);
    const Block block = domain.block(layout);
    EXPECT_EQ(read_values(domain.backend(), field.memory(), {}, block.points()),
              places(points, block))
        << domain.grid().describe_shape() << " by " << domain.transport().description();
  }
}

TEST_P(Transposing, MovesEveryPointToItsPlaceInChunksOfAnySize) {
  const Communicator world = Communicator::world();
  if (world.size() == 1) GTEST_SKIP() << "needs mpirun";
  std::mt19937 engine(6);
  for (TransportOptions transport : transports_of(backend())) {
    for (int trial = 0; trial < 12; ++trial) {
      const Grid grid{.dimensions = kAxes, .points = random_grid(engine)};
      transport.chunk_bytes = static_cast<Index>(16 * (5 + engine() % 200));
      const Decomposition split = Decomposition::in_slabs(grid.points, world.size());
      if (const std::optional<Communicator> ranks = world.first(split.ranks())) {
        Domain domain(backend(), *ranks, grid, split, Precision::kDouble, transport);
        expect_transposes(domain);
      }
    }
  }
}

}  // namespace
}  // namespace quench::test

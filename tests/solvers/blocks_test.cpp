// Runs alone, and under mpirun on any number of ranks.
#include <gtest/gtest.h>

#include <random>

#include "kernels/cpu/backend.hpp"
#include "solvers/fields/halo_exchange.hpp"
#include "tests/support/arrays.hpp"

namespace quench::test {
namespace {

Index3 random_grid_for_blocks(std::mt19937& engine) {
  Index3 points{};
  for (Index& count : points) count = engine() % 4 == 0 ? 1 : static_cast<Index>(4 + engine() % 20);
  return points;
}

TEST(Blocks, CoverTheGridOnceAndAreNoThinnerThanAHalo) {
  std::mt19937 engine(9);
  for (int trial = 0; trial < 300; ++trial) {
    const Index3 points = random_grid_for_blocks(engine);
    const auto offered = static_cast<int>(1 + engine() % 40);
    const Decomposition split = Decomposition::in_blocks(points, offered, 0);
    ASSERT_LE(split.ranks(), offered);
    EXPECT_EQ(Decomposition::in_blocks(points, split.ranks(), 0).process_grid(),
              split.process_grid());
    std::vector<int> owners(Block{.count = points}.points());
    for (int rank = 0; rank < split.ranks(); ++rank) {
      const Block block = split.block(Layout::kPrimary, rank);
      for (int axis = 0; axis < kAxes; ++axis) {
        EXPECT_GE(block.count[axis], std::min<Index>(points[axis], kDeepestHalo));
      }
      for_each_point(block.count, [&](Index3 p, Index) {
        for (int axis = 0; axis < kAxes; ++axis) p[axis] += block.first[axis];
        ++owners.at(p[0] + points[0] * (p[1] + points[1] * p[2]));
      });
    }
    EXPECT_EQ(owners, std::vector<int>(owners.size(), 1));
  }
}

TEST(Blocks, ACubeIsCutIntoCubes) {
  EXPECT_EQ(Decomposition::in_blocks({512, 512, 512}, 2, 0).process_grid(), (Index3{1, 1, 2}));
  EXPECT_EQ(Decomposition::in_blocks({512, 512, 512}, 64, 0).process_grid(), (Index3{4, 4, 4}));
}

// A point's place in the grid, or -1 beyond a face that is not periodic.
double place_of(Index3 point, const Index3& points, AxisSet periodic) {
  for (int axis = 0; axis < kAxes; ++axis) {
    if (periodic & axis_bit(axis)) point[axis] = (point[axis] + points[axis]) % points[axis];
    if (point[axis] < 0 || point[axis] >= points[axis]) return -1;
  }
  return static_cast<double>(point[0] + points[0] * (point[1] + points[1] * point[2]));
}

void expect_filled_halos(Domain& domain, AxisSet periodic, int depth) {
  domain.reserve_fields({.real = 1});
  const Field field = domain.make_field(quench::kReal);
  const Block own = domain.block();
  const auto visit = [&](Index margin, const auto& action) {
    Block box = own;
    for (int axis = 0; axis < kAxes; ++axis) {
      const Index reach = std::min(margin, domain.box().halo[axis]);
      box = box.slice(axis, -reach, own.count[axis] + 2 * reach);
    }
    const View view = field.view().narrowed(own, box);
    for_each_point(box.count, [&](const Index3& p, Index) {
      const Index3 global{box.first[0] + p[0], box.first[1] + p[1], box.first[2] + p[2]};
      action(*reinterpret_cast<double*>(view.at(p)),
             place_of(global, domain.grid().points, periodic));
    });
  };
  visit(depth, [](double& value, double) { value = -1; });
  visit(0, [](double& value, double place) { value = place; });
  HaloExchange(domain, periodic, field.type()).fill(std::array{field.view()}, own.count, depth);
  int wrong = 0;
  visit(depth, [&](double value, double place) { wrong += value == place ? 0 : 1; });
  EXPECT_EQ(wrong, 0) << domain.grid().describe_shape();
}

TEST(Blocks, HalosHoldTheNeighboursPointsWithTheirCorners) {
  const std::unique_ptr<Backend> backend = cpu::make_backend(FftChoice::kAuto);
  std::mt19937 engine(10);
  for (int trial = 0; trial < 60; ++trial) {
    const Grid grid{.dimensions = kAxes, .points = random_grid_for_blocks(engine)};
    const AxisSet periodic = engine() % 8;
    const auto depth = static_cast<int>(1 + engine() % kDeepestHalo);
    const Decomposition split =
        Decomposition::in_blocks(grid.points, Communicator::world().size(), periodic);
    if (const std::optional<Communicator> ranks = Communicator::world().first(split.ranks())) {
      Domain domain(*backend, *ranks, grid, split, Precision::kDouble);
      expect_filled_halos(domain, periodic, depth);
    }
  }
}

}  // namespace
}  // namespace quench::test

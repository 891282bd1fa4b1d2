#include <gtest/gtest.h>

#include <random>

#include "io/vtk/pieces.hpp"
#include "solvers/mesh/chunks.hpp"

namespace quench::test {
namespace {

// An axis of one point counts as one cell.
Block cells_of(Block box, const Index3& points) {
  for (int axis = 0; axis < kAxes; ++axis) box.count[axis] -= points[axis] > 1 ? 1 : 0;
  return box;
}

TEST(VtkPieces, HoldEveryCellOnce) {
  std::mt19937 random(11);
  const auto up_to = [&](Index most) { return 1 + static_cast<Index>(random() % most); };
  for (int trial = 0; trial < 500; ++trial) {
    const io::OutputGrid output_grid{{3, {up_to(20), up_to(20), up_to(20)}}, up_to(2) * up_to(3)};
    const auto ranks = static_cast<int>(up_to(12));
    const Decomposition split = trial % 2 == 0
                                    ? Decomposition::in_slabs(output_grid.grid.points, ranks)
                                    : Decomposition::in_blocks(output_grid.grid.points, ranks, 0);
    const Index max_points = 8 * up_to(100);
    const Block all = cells_of({.count = output_grid.points()}, output_grid.points());
    std::vector<int> holders(all.points());
    for (const auto& [rank, box] : io::vtk::cut_into_pieces(split, output_grid, max_points)) {
      EXPECT_LE(box.points(), max_points);
      for (const Block& cell : chunks_of(cells_of(box, output_grid.points()), 1))
        ++holders.at(cell.first[0] + all.count[0] * (cell.first[1] + all.count[1] * cell.first[2]));
    }
    EXPECT_EQ(holders, std::vector(all.points(), 1)) << trial;
  }
}

}  // namespace
}  // namespace quench::test

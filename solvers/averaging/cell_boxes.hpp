// The cells of a grid as boxes in space, for work on the host.
#pragma once

#include <cstdlib>
#include <optional>

#include "kernels/formula/interval.hpp"
#include "solvers/mesh/grid.hpp"

namespace quench {

using Point = std::array<double, kAxes>;
// A box may be flat along some axes, and then stands for a face or a line.
using Box = std::array<Interval, kAxes>;

double dot(const Point& a, const Point& b);
Point cross_product(const Point& a, const Point& b);
double distance_between(const Point& a, const Point& b);
Point centre_of(const Box& box);
Point between(const Point& from, const Point& to, double fraction);
bool overlap(const Box& a, const Box& b);
Box box_around(const Point& a, const Point& b);
std::array<Box, 2> halves_of(const Box& box, int axis);
// The box cut into `count` equal parts along each of those axes.
std::vector<Box> subdivided(const Box& box, AxisSet axes, int count);
// The two halves of a block along its longest axis.
std::array<Block, 2> halves_of(const Block& block);

inline Index3 stepped(const Index3& cell, const Index3& step) {
  return {cell[0] + step[0], cell[1] + step[1], cell[2] + step[2]};
}

// The number of faces that a step from cell to cell crosses.
inline Index length_of(const Index3& step) {
  return std::abs(step[0]) + std::abs(step[1]) + std::abs(step[2]);
}

inline bool holds(const Block& block, const Index3& cell) {
  for (int axis = 0; axis < kAxes; ++axis) {
    if (cell[axis] < block.first[axis] || cell[axis] >= block.first[axis] + block.count[axis])
      return false;
  }
  return true;
}

// The position of a cell in a list of the block's cells, x fastest.
inline Index place_in(const Block& block, const Index3& cell) {
  return cell[0] - block.first[0] +
         block.count[0] * (cell[1] - block.first[1] + block.count[1] * (cell[2] - block.first[2]));
}

// The block with `margin` more cells on either side of those axes.
Block widened(Block block, AxisSet axes, Index margin);

class CellBoxes {
 public:
  CellBoxes(Grid grid, AxisSet periodic) : grid_(std::move(grid)), periodic_(periodic) {}

  bool operator==(const CellBoxes&) const = default;

  [[nodiscard]] const Grid& grid() const { return grid_; }
  [[nodiscard]] AxisSet periodic() const { return periodic_; }

  // All cells along those axes, and the first along the others, which stands for all of them.
  [[nodiscard]] Block spanning(AxisSet axes) const;
  // The part of the block that lies within the grid.
  [[nodiscard]] Box box_of(const Block& block) const;
  [[nodiscard]] Box box_of(const Index3& cell) const { return box_of(Block{cell, {1, 1, 1}}); }
  // The cell itself, or its image if it lies beyond a periodic seam. There is none beyond a wall.
  [[nodiscard]] std::optional<Index3> wrapped(Index3 cell) const;
  // Whether the block has cells beyond a periodic seam.
  [[nodiscard]] bool crosses_seam(const Block& block) const {
    return meets_seam(widened(block, kAllAxes, -1), kAllAxes);
  }
  // Whether the block touches the seam of one of those axes.
  [[nodiscard]] bool meets_seam(const Block& block, AxisSet axes) const;

  // The volume, area or length of a box, with the metric of the geometry.
  [[nodiscard]] double measure(const Box& box) const;

 private:
  [[nodiscard]] double face(int axis, Index index) const;

  Grid grid_;
  AxisSet periodic_;
};

}  // namespace quench

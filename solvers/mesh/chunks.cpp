#include "solvers/mesh/chunks.hpp"

#include <algorithm>

namespace quench {

std::vector<Block> chunks_of(const Block& block, Index most_points, AxisSet whole) {
  if (block.points() == 0) return {};
  std::vector<Block> pieces{block};
  for (int axis = kAxes - 1; axis >= 0 && pieces.front().points() > most_points; --axis) {
    if (whole & axis_bit(axis)) continue;
    const Index layer = pieces.front().points() / block.count[axis];
    const Index layers = std::max(most_points / layer, Index{1});
    std::vector<Block> smaller;
    for (const Block& piece : pieces) {
      for (Index begin = 0; begin < block.count[axis]; begin += layers) {
        smaller.push_back(piece.slice(axis, begin, std::min(layers, block.count[axis] - begin)));
      }
    }
    pieces = std::move(smaller);
  }
  return pieces;
}

Block thinned(const Block& block, Index stride) {
  Block part;
  for (int axis = 0; axis < kAxes; ++axis) {
    const Index begin = ceil_div(block.first[axis], stride);
    part.first[axis] = begin * stride;
    part.count[axis] = ceil_div(block.first[axis] + block.count[axis], stride) - begin;
    part.step[axis] = stride;
  }
  return part;
}

Block sample_of(Block block, Index most_points) {
  while (block.points() > most_points) {
    const auto axis = std::ranges::max_element(block.count) - block.count.begin();
    block.step[axis] *= 2;
    block.count[axis] = ceil_div(block.count[axis], 2);
  }
  return block;
}

}  // namespace quench

#pragma once

#include <vector>

#include "kernels/base/block.hpp"

namespace quench {

// `block` cut into pieces of at most `most_points`, in the order of its memory. The axes in `whole`
// are not cut, even if that leaves the pieces larger.
std::vector<Block> chunks_of(const Block& block, Index most_points, AxisSet whole = 0);

// The points of `block` whose global indices are all multiples of `stride`.
Block thinned(const Block& block, Index stride);

// Every few of its points along each axis, and at most so many.
Block sample_of(Block block, Index most_points);

}  // namespace quench

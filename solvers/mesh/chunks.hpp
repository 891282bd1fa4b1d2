// Cuts and thins blocks of points, for transfers of bounded size and for samples.
#pragma once

#include <vector>

#include "kernels/base/block.hpp"

namespace quench {

// `block` cut into pieces of at most `most_points`, in the order of its memory. The axes in `whole`
// are not cut, even if that leaves the pieces larger.
std::vector<Block> chunks_of(const Block& block, Index most_points, AxisSet whole = 0);

// The points of `block` whose global indices are all multiples of `stride`.
Block thinned(const Block& block, Index stride);

// An evenly spread sample of the points of `block`, with at most `most_points` of them.
Block sample_of(Block block, Index most_points);

}  // namespace quench

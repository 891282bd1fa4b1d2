#include "solvers/domain/decomposition.hpp"

#include <algorithm>

namespace quench {

Decomposition::Decomposition(const Index3& points, int offered_ranks) : points_(points) {
  // Slower axes are tried first, because their slabs are longer runs of memory.
  for (const std::array<int, 2> axes : {std::array{2, 1}, std::array{2, 0}, std::array{1, 0}}) {
    const Index usable = std::min({Index{offered_ranks}, points[axes[0]], points[axes[1]]});
    if (usable > ranks_) {
      ranks_ = static_cast<int>(usable);
      axes_ = axes;
    }
  }
}

Block Decomposition::block(Layout layout, int rank) const {
  const int axis = split_axis(layout);
  const Index share = points_[axis] / ranks_;
  const Index left_over = points_[axis] % ranks_;
  return Block{.count = points_}.slice(axis, rank * share + std::min(Index{rank}, left_over),
                                       share + (rank < left_over ? 1 : 0));
}

Index Decomposition::bytes(const ArrayType& type) const {
  return std::max(bytes(type, Layout::kHome), bytes(type, Layout::kTurned));
}

std::optional<Layout> Decomposition::layout_for(int axis) const {
  for (const Layout layout : {Layout::kHome, Layout::kTurned}) {
    if (is_split() && axis == split_axis(layout)) return other(layout);
  }
  return std::nullopt;
}

}  // namespace quench

// The split of a grid into slabs. There are two layouts, cut along different axes, so that every
// axis is whole on each rank in at least one of them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "kernels/block.hpp"

namespace quench {

enum class Layout : std::uint8_t { kHome, kTurned };

constexpr Layout other(Layout layout) {
  return layout == Layout::kHome ? Layout::kTurned : Layout::kHome;
}

class Decomposition {
 public:
  // Uses fewer ranks than are offered if some would get no points.
  Decomposition(const Index3& points, int offered_ranks);

  [[nodiscard]] int ranks() const { return ranks_; }
  [[nodiscard]] bool is_split() const { return ranks_ > 1; }
  [[nodiscard]] int split_axis(Layout layout) const { return axes_[static_cast<int>(layout)]; }
  [[nodiscard]] Block block(Layout layout, int rank) const;

  // The most that any rank holds of such an array, in the given layout or in either.
  [[nodiscard]] Index bytes(const ArrayType& type, Layout layout) const {
    return type.bytes(block(layout, 0).count);
  }
  [[nodiscard]] Index bytes(const ArrayType& type) const;

  // The layout that work along `axis` needs; nothing if either will do.
  [[nodiscard]] std::optional<Layout> layout_for(int axis) const;

 private:
  Index3 points_;
  int ranks_ = 1;
  std::array<int, 2> axes_{2, 1};
};

}  // namespace quench

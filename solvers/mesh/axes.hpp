// Loops over a set of axes.
#pragma once

#include <vector>

#include "kernels/base/block.hpp"

namespace quench {

// The members of the set, from x to z.
inline std::vector<int> axes_in(AxisSet set) {
  std::vector<int> axes{0, 1, 2};
  std::erase_if(axes, [set](int axis) { return !(set & axis_bit(axis)); });
  return axes;
}

}  // namespace quench

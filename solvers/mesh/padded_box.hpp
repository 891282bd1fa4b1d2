// How an array lies in memory: x fastest, with a halo of spare points around the box.
#pragma once

#include "kernels/base/block.hpp"

namespace quench {

// With a halo along x, rows start on a memory sector and come in whole pairs of points.
struct PaddedBox {
  Index3 count{1, 1, 1};
  Index3 halo{0, 0, 0};

  // The local points that exist.
  [[nodiscard]] Block readable() const {
    Block all{.count = count};
    for (int axis = 0; axis < kAxes; ++axis) {
      const Index unit = axis == 0 && halo[0] > 0 ? 2 : 1;
      const Index below = round_up(halo[axis], unit);
      all = all.slice(axis, -below, below + round_up(count[axis] + halo[axis], unit));
    }
    return all;
  }

  // The array of a batch holds such a box for each member.
  [[nodiscard]] Index bytes(const ArrayType& type, Index members = 1) const {
    return ((members - 1) * member_stride(type) + elements(type)) * type.element_bytes();
  }

  [[nodiscard]] View view(std::byte* memory, const ArrayType& type, Index members = 1) const {
    View array = View::dense(memory + lead(type) * type.element_bytes(), type, pitches());
    if (members > 1) array.member_stride = member_stride(type);
    return array.narrowed(readable(), {.count = count});
  }

 private:
  static constexpr Index kSector = 4;  // in elements
  static constexpr Index round_up(Index n, Index unit) { return ceil_div(n, unit) * unit; }

  [[nodiscard]] Index3 pitches() const {
    Index3 extents = readable().count;
    if (halo[0] > 0) extents[0] = round_up(extents[0], kSector);
    return extents;
  }

  [[nodiscard]] Index elements(const ArrayType& type) const {
    return type.bytes(pitches()) / type.element_bytes() + lead(type);
  }
  [[nodiscard]] Index member_stride(const ArrayType& type) const {
    return round_up(elements(type), halo[0] > 0 ? kSector : 1);
  }

  // The elements before the first readable one.
  [[nodiscard]] Index lead(const ArrayType& type) const {
    return type.axes & axis_bit(0) ? round_up(halo[0], kSector) + readable().first[0] : 0;
  }
};

}  // namespace quench

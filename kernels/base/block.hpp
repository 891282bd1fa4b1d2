// Boxes of grid points, and views of the arrays that lie on them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace quench {

using Index = std::int64_t;
using Index3 = std::array<Index, 3>;

constexpr int kAxes = 3;

// A set of axes: bit 0 is x.
using AxisSet = unsigned;
constexpr AxisSet kAllAxes = 0b111;
constexpr AxisSet axis_bit(int axis) { return 1U << axis; }
constexpr AxisSet first_axes(int count) { return axis_bit(count) - 1; }

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

// The length of a piece when `count` is cut into the fewest near-equal pieces of at most `most`.
constexpr Index even_piece(Index count, Index most) {
  return ceil_div(count, ceil_div(count, most));
}

// The two axes that are not `axis`, the faster first.
constexpr std::array<int, 2> other_axes(int axis) { return {axis == 0 ? 1 : 0, axis == 2 ? 1 : 2}; }

// A box of grid points. Local point p is the global point first + step * p.
struct Block {
  Index3 first{0, 0, 0};
  Index3 count{1, 1, 1};
  Index3 step{1, 1, 1};

  [[nodiscard]] Index points() const { return count[0] * count[1] * count[2]; }

  // The local points from `begin` to `begin + length` along `axis`.
  [[nodiscard]] Block slice(int axis, Index begin, Index length) const {
    Block part = *this;
    part.first[axis] += begin * step[axis];
    part.count[axis] = length;
    return part;
  }
};

enum class Precision : std::uint8_t { kSingle, kDouble };

// The machine epsilon: the gap between 1 and the next number.
constexpr double epsilon(Precision precision) {
  return precision == Precision::kDouble ? 0x1p-52 : 0x1p-23;
}

constexpr bool kReal = false;
constexpr bool kComplex = true;

struct ArrayType {
  bool complex = true;
  Precision precision = Precision::kDouble;
  AxisSet axes = kAllAxes;  // the axes along which the array varies
  AxisSet finer = 0;        // axes where point p has element 2 p; offsets count elements
  AxisSet coarser = 0;      // axes where point p has element p / 2

  bool operator==(const ArrayType&) const = default;

  [[nodiscard]] Index element_bytes() const {
    return Index{precision == Precision::kDouble ? 8 : 4} * (complex ? 2 : 1);
  }

  // The size of a dense array on a box of `count` points.
  [[nodiscard]] Index bytes(const Index3& count) const {
    Index total = element_bytes();
    for (int axis = 0; axis < kAxes; ++axis) {
      if (axes & axis_bit(axis)) total *= count[axis];
    }
    return total;
  }
};

constexpr ArrayType kRealDouble{.complex = false};

// A pointer and strides: local point p is element dot(p, stride) of `data`. A view owns nothing.
struct View {
  std::byte* data = nullptr;
  Index3 stride{0, 0, 0};
  Index element_bytes = 0;
  Index member_stride = 0;  // the elements from one member's array to the next; 0 if they share one

  // A dense array on a box of `count` points, x fastest.
  static View dense(std::byte* data, const ArrayType& type, const Index3& count) {
    View view{data, {}, type.element_bytes()};
    Index stride = 1;
    for (int axis = 0; axis < kAxes; ++axis) {
      if (!(type.axes & axis_bit(axis))) continue;
      view.stride[axis] = stride;
      stride *= count[axis];
    }
    return view;
  }

  [[nodiscard]] std::byte* at(const Index3& p) const {
    return data + element_bytes * (p[0] * stride[0] + p[1] * stride[1] + p[2] * stride[2]);
  }

  // Whether a box of `count` points is one run of memory.
  [[nodiscard]] bool is_dense(const Index3& count) const {
    return (count[0] == 1 || stride[0] == 1) && (count[1] == 1 || stride[1] == count[0]) &&
           (count[2] == 1 || stride[2] == count[0] * count[1]);
  }

  // A view of this array that starts `points` further along `axis`.
  [[nodiscard]] View shifted(int axis, Index points) const {
    return {data + element_bytes * points * stride[axis], stride, element_bytes, member_stride};
  }

  // A view of one member's array alone.
  [[nodiscard]] View of_member(Index member) const {
    return {data + element_bytes * member * member_stride, stride, element_bytes};
  }

  // A view of every `step`-th point along `axis`, which runs backwards if `step` is negative.
  [[nodiscard]] View strided(int axis, Index step) const {
    View view = *this;
    view.stride[axis] *= step;
    return view;
  }

  // The view of `part`, given that this is the view of `whole`. `whole` must have a step of 1.
  [[nodiscard]] View narrowed(const Block& whole, const Block& part) const {
    View view = *this;
    for (int axis = 0; axis < kAxes && data != nullptr; ++axis) {
      view =
          view.shifted(axis, part.first[axis] - whole.first[axis]).strided(axis, part.step[axis]);
    }
    return view;
  }
};

}  // namespace quench

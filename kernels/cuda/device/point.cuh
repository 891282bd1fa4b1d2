// Where a thread is, as the generated formulas see it.
#pragma once

#include "kernels/cuda/device/arguments.cuh"
#include "kernels/cuda/device/complex.cuh"
#include "kernels/formula/point_math.hpp"

namespace quench::device {

constexpr int kNoSweep = -1;

// The point lies `ahead` further along SweepAxis than `local`. Keeping the two apart lets a
// thread's elements share one address and one conversion, plus constants.
template <class Real, int SweepAxis>
struct Point {
  int local[3];
  int ahead;

  [[nodiscard]] __device__ __forceinline__ int global(const LaunchHeader& header, int axis) const {
    return axis == SweepAxis ? local[axis] + ahead
                             : header.first[axis] + header.step[axis] * local[axis];
  }

  __device__ __forceinline__ Real index(const LaunchHeader& header, int axis) const {
    return axis == SweepAxis ? Real(local[axis]) + Real(ahead) : Real(global(header, axis));
  }

  __device__ __forceinline__ Real draw(const LaunchHeader& header, point_math::Word key) const {
    return Real(
        point_math::uniform_draw(key, global(header, 0), global(header, 1), global(header, 2)));
  }

  // This point's element of an array that varies along the set of axes `Axes`.
  template <class Element, unsigned Axes>
  __device__ __forceinline__ Element& in(const ArrayArgument& array) const {
    long long base = 0;
    long long offset = 0;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      if ((Axes >> axis & 1U) == 0) continue;
      const bool known_unit = SweepAxis != kNoSweep && Axes % (1U << axis) == 0;
      const long long stride = known_unit ? 1 : array.stride[axis];
      base += local[axis] * stride;
      if (axis == SweepAxis) offset = ahead * stride;
    }
    return (static_cast<Element*>(array.data) + base)[offset];
  }
};

}  // namespace quench::device

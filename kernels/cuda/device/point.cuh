// A thread's grid point, as the generated formulas see it.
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

  [[nodiscard]] __device__ __forceinline__ bool on_edge(const LaunchHeader& header, int axis,
                                                        int index) const {
    return global(header, axis) == index;
  }

  // The element at an offset from this point. The sets of axes are those of ArrayType.
  template <class Element, unsigned Axes, unsigned Finer, unsigned Coarser>
  __device__ __forceinline__ Element& in(const ArrayArgument& array, int dx, int dy, int dz) const {
    const int steps[3] = {dx, dy, dz};
    long long base = 0;
    long long offset = 0;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
      if ((Axes >> axis & 1U) == 0) continue;
      const bool known_unit = SweepAxis != kNoSweep && Axes % (1U << axis) == 0;
      const long long stride = known_unit ? 1 : array.stride[axis];
      base += (local[axis] << (Finer >> axis & 1U) >> (Coarser >> axis & 1U)) * stride;
      offset += (steps[axis] + (axis == SweepAxis ? ahead : 0)) * stride;
    }
    return (static_cast<Element*>(array.data) + base)[offset];
  }

  // An entry of a lookup table. The other arguments serve a TilePoint.
  __device__ __forceinline__ static double entry(const double* table, int /*before*/,
                                                 unsigned place, unsigned /*cached*/,
                                                 unsigned /*all*/) {
    return __ldg(table + place);
  }
};

// One member's array, given the first member's.
template <class Element>
__device__ __forceinline__ ArrayArgument of_member(ArrayArgument array, long long member_stride,
                                                   unsigned member) {
  array.data = static_cast<Element*>(array.data) + member * member_stride;
  return array;
}

// Wraps a local index into the block if the axis is periodic. The index must lie within one period
// of the block.
__device__ __forceinline__ int wrapped(const LaunchHeader& header, int axis, int local) {
  const int period = header.periods[axis];
  return local + (local < 0 ? period : 0) - (local >= period ? period : 0);
}

// The index of entry (i, j, k) in a formula::LookupTable of shape Nx by Ny by Nz.
template <unsigned Nx, unsigned Ny, unsigned Nz, class I, class J, class K>
__device__ __forceinline__ unsigned table_index(I i, J j, K k) {
  using point_math::clamped_index;
  return clamped_index(Nx, i) + Nx * (clamped_index(Ny, j) + Ny * clamped_index(Nz, k));
}

}  // namespace quench::device

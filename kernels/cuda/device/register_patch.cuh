// The values that one thread of a register stencil holds; see register_stencil.cuh.
#pragma once

#include "kernels/cuda/device/arguments.cuh"

namespace quench::device {

template <class Element>
struct alignas(2 * sizeof(Element)) Pair {
  Element column[2];
};

// A predicated store. The compiler would branch around a plain one, and could then not interleave
// it with the arithmetic.
template <class Element>
__device__ __forceinline__ void store_if(bool wanted, Pair<Element>* to, Pair<Element> pair) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Element) == sizeof(double)) {
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %0, 0; @p st.global.v2.f64 [%1], {%2, %3}; }"
                 :
                 : "r"(int{wanted}), "l"(to), "d"(pair.column[0]), "d"(pair.column[1]));
  } else {
    asm volatile("{ .reg .pred p; setp.ne.s32 p, %0, 0; @p st.global.v2.f32 [%1], {%2, %3}; }"
                 :
                 : "r"(int{wanted}), "l"(to), "f"(pair.column[0]), "f"(pair.column[1]));
  }
#else
  if (wanted) *to = pair;
#endif
}

// Hides where a value came from. Otherwise the compiler keeps all the table entries that it has
// looked up by that value for the next plane, and spills them.
template <class Element>
__device__ __forceinline__ void hide_from_optimizer([[maybe_unused]] Element& value) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Element) == sizeof(float)) asm("" : "+f"(value));
#endif
}

// A thread's share of one plane.
template <class Element, int Rows>
struct Patch {
  Pair<Element> row[Rows];
};

// A thread's patches of the latest planes. age[0] is the plane that has just been loaded or
// computed.
template <class Element, int Rows, int Ages>
struct RegisterQueue {
  Patch<Element, Rows> age[Ages] = {};

  __device__ __forceinline__ void shift() {
#pragma unroll
    for (int a = Ages - 1; a > 0; --a) {
      age[a] = age[a - 1];
#pragma unroll
      for (int i = 0; i < 2 * Rows; ++i) hide_from_optimizer(age[a].row[i / 2].column[i % 2]);
    }
  }
};

// Where a point reads a table that is only partly cached. A dry run only finds out which of the two
// will do.
enum class Entries : unsigned char { kShared, kGlobal, kDryRun };

// A point of a thread's patch. Along the axes that are not in the set `Edges`, the point is known
// to lie on no edge. Unless `Edges` has all axes, the first column is known to have an even index.
template <class Real, unsigned Edges, Entries From>
struct TilePoint {
  static constexpr bool kIsDryRun = From == Entries::kDryRun;

  int global[3];
  int row;
  int column;
  const double* tables;
  unsigned* misses;  // a dry run makes this nonzero if it needs an entry that is not cached

  __device__ __forceinline__ Real index(const LaunchHeader& /*header*/, int axis) const {
    return Real(global[axis]);
  }

  // Shared memory holds the first `cached` entries of the table, after `before` other entries. If
  // it does not hold all, their number is 0 or a power of two.
  [[nodiscard]] __device__ __forceinline__ double entry(const double* table, int before,
                                                        unsigned place, unsigned cached,
                                                        unsigned all) const {
    if (cached == all) return (tables + before)[place];
    if (cached == 0 || From == Entries::kGlobal) return __ldg(table + place);
    if constexpr (From == Entries::kShared) return (tables + before)[place];
    *misses |= place & ~(cached - 1);
    return (tables + before)[place & (cached - 1)];
  }

  [[nodiscard]] __device__ __forceinline__ bool on_edge(const LaunchHeader& /*header*/, int axis,
                                                        int index) const {
    if (axis == 0 && Edges != 7 && (index & 1) != column) return false;
    return (Edges >> axis & 1U) != 0 && global[axis] == index;
  }
};

}  // namespace quench::device

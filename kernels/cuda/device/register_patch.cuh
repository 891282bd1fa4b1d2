// What one thread of a tile holds; see register_stencil.cuh.
#pragma once

#include "kernels/cuda/device/arguments.cuh"

namespace quench::device {

template <class Element>
struct alignas(2 * sizeof(Element)) Pair {
  Element column[2];
};

// The compiler would branch around the store, and could then not mix it with the arithmetic.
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

// Otherwise the compiler keeps all that it has looked up by a code for the next step, and spills
// it.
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

// age[0] is the plane that has just been loaded or worked out.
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

// A point of a thread's patch. Along the axes outside `Edges`, it is known to lie on no edge.
// Unless that has all axes, the first column is known to have an even index.
template <class Real, unsigned Edges>
struct TilePoint {
  int global[3];
  int row;
  int column;
  const double* tables;

  __device__ __forceinline__ Real index(const LaunchHeader& /*header*/, int axis) const {
    return Real(global[axis]);
  }

  [[nodiscard]] __device__ __forceinline__ double entry(const double* /*table*/, int before,
                                                        unsigned place) const {
    return (tables + before)[place];
  }

  [[nodiscard]] __device__ __forceinline__ bool on_edge(const LaunchHeader& /*header*/, int axis,
                                                        int index) const {
    if (axis == 0 && Edges != 7 && (index & 1) != column) return false;
    return (Edges >> axis & 1U) != 0 && global[axis] == index;
  }
};

}  // namespace quench::device

// outputs(p) = f(inputs(p)), and results = the sums or extremes of g(inputs(p)).
//
// Threads and blocks are laid over (x, y, z) with x fastest, in grid-stride loops. Each array moves
// through memory once.
#pragma once

#include "kernels/cuda/device/point.cuh"
#include "kernels/cuda/device/reductions.cuh"

namespace quench::device {

template <class Real, int Threads, class Reductions, class Formulas>
__device__ __forceinline__ void pointwise(const LaunchHeader& header, Formulas formulas) {
  Reductions reductions;
  const unsigned nx = header.count[0];
  const unsigned ny = header.count[1];
  const unsigned nz = header.count[2];
#pragma unroll 1
  for (unsigned z = blockIdx.z * blockDim.z + threadIdx.z; z < nz; z += gridDim.z * blockDim.z) {
#pragma unroll 1
    for (unsigned y = blockIdx.y * blockDim.y + threadIdx.y; y < ny; y += gridDim.y * blockDim.y) {
#pragma unroll 1
      for (unsigned x = blockIdx.x * blockDim.x + threadIdx.x; x < nx;
           x += gridDim.x * blockDim.x) {
        formulas(Point<Real, kNoSweep>{{int(x), int(y), int(z)}, 0}, reductions);
      }
    }
  }
  reductions.template store_partials<Threads>(
      header, threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z),
      blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z));
}

// A map over several members, whose formulas also take the member. Members are stacked along z, so
// that small ones share a block. With reductions, each has blocks of its own instead, which follow
// each other along x and may have fewer threads.
template <class Real, int Threads, class Reductions, class Formulas>
__device__ __forceinline__ void pointwise(const LaunchHeader& header, unsigned members,
                                          Formulas formulas) {
  constexpr bool kStacks = Reductions::kCount == 0;
  Reductions reductions;
  const unsigned nx = header.count[0];
  const unsigned ny = header.count[1];
  const unsigned nz = header.count[2];
  const unsigned planes = kStacks ? nz * members : nz;
  const unsigned columns = kStacks ? gridDim.x : gridDim.x / members;
  const unsigned owner = kStacks ? 0 : blockIdx.x / columns;
  const unsigned column = blockIdx.x - owner * columns;
#pragma unroll 1
  for (unsigned plane = blockIdx.z * blockDim.z + threadIdx.z; plane < planes;
       plane += gridDim.z * blockDim.z) {
    const unsigned member = kStacks ? plane / nz : owner;
    const unsigned z = kStacks ? plane - member * nz : plane;
#pragma unroll 1
    for (unsigned y = blockIdx.y * blockDim.y + threadIdx.y; y < ny; y += gridDim.y * blockDim.y) {
#pragma unroll 1
      for (unsigned x = column * blockDim.x + threadIdx.x; x < nx; x += columns * blockDim.x)
        formulas(Point<Real, kNoSweep>{{int(x), int(y), int(z)}, 0}, reductions, member);
    }
  }
  reductions.template store_partials<Threads>(
      header, threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z),
      column + columns * (blockIdx.y + gridDim.y * blockIdx.z), owner,
      blockDim.x * blockDim.y * blockDim.z / kWarp);
}

}  // namespace quench::device

// Any stencil: q_i(p) = f_i(arrays and q_j for j < i, at any offsets from p).
//
// A block marches a tile of Shape::kWidth x Shape::kHeight points along z. Each array and interim
// is a ring of recent planes in shared memory, padded by the margin that its readers need, and runs
// as many planes ahead of the outputs as that margin is deep. Threads are dealt over the points of
// a padded plane, x fastest. The arrays' planes are fetched Shape::kAhead steps before their use.
#pragma once

#include "kernels/cuda/device/copies.cuh"
#include "kernels/cuda/device/point.cuh"
#include "kernels/cuda/device/totals.cuh"

namespace quench::device {

// Points beyond the tile: below and above it along x, y and z.
template <int Left, int Right, int Front, int Back, int Below, int Above>
struct Padding {
  static constexpr int kLeft = Left, kRight = Right, kFront = Front, kBack = Back;
  static constexpr int kBelow = Below, kAbove = Above;
};

template <class Value, class Pad, int Planes, int FirstByte>
struct Ring {
  using Element = Value;
  using Padded = Pad;
  static constexpr int kPlanes = Planes, kFirstByte = FirstByte;
};

template <class Real>
struct RingPoint : Point<Real, kNoSweep> {
  int x, y;  // within the tile
};

template <class Real, class Shape>
class Rings {
 public:
  using At = RingPoint<Real>;

  __device__ __forceinline__ Rings(const LaunchHeader& header, void* shared)
      : header_(header),
        shared_(static_cast<char*>(shared)),
        begin_(static_cast<int>(blockIdx.y) * header.planes),
        end_(begin_ + header.planes < header.count[2] ? begin_ + header.planes : header.count[2]) {
    const int columns = (header.count[0] + Shape::kWidth - 1) / Shape::kWidth;
    left_ = static_cast<int>(blockIdx.x) % columns * Shape::kWidth;
    front_ = static_cast<int>(blockIdx.x) / columns * Shape::kHeight;
  }

  // fetch(z) starts to bring what advance(z) will need for the outputs' plane z.
  template <class Fetch, class Advance>
  __device__ __forceinline__ void march(Fetch fetch, Advance advance) const {
    const int first = begin_ - Shape::kWarmUp;
#pragma unroll 1
    for (int z = first - Shape::kAhead; z < end_; ++z) {
      if constexpr (Shape::kAhead > 0) finish_all_but_the_last<Shape::kAhead - 1>();
      __syncthreads();
      fetch(z + Shape::kAhead);
      end_batch_of_copies();
      if constexpr (Shape::kAhead == 0) {
        finish_copies();
        __syncthreads();
      }
      if (z >= first) advance(z);
    }
  }

  // Calls work(point) over the padded plane that is due with the outputs' plane z, as far as the
  // launch's block needs it.
  template <class Pad, class Work>
  __device__ __forceinline__ void each(int z, Work work) const {
    constexpr int kPitch = Pad::kLeft + Shape::kWidth + Pad::kRight;
    constexpr int kPoints = kPitch * (Pad::kFront + Shape::kHeight + Pad::kBack);
    if (z + Pad::kAbove + Pad::kBelow < begin_ || z >= end_) return;
#pragma unroll
    for (int round = 0; round * Shape::kThreads < kPoints; ++round) {
      const unsigned i = round * Shape::kThreads + threadIdx.x;
      const int x = static_cast<int>(i % kPitch) - Pad::kLeft;
      const int y = static_cast<int>(i / kPitch) - Pad::kFront;
      if (i < kPoints && left_ + x < header_.count[0] + Pad::kRight &&
          front_ + y < header_.count[1] + Pad::kBack) {
        work(At{{{left_ + x, front_ + y, z + Pad::kAbove}, 0}, x, y});
      }
    }
  }

  template <class Into>
  __device__ __forceinline__ void fetch(const ArrayArgument& array, int z) const {
    each<typename Into::Padded>(z, [&](const At& point) {
      start_copy(&at<Into, 0, 0, 0>(point), static_cast<const typename Into::Element*>(array.data) +
                                                point.local[0] + point.local[1] * array.stride[1] +
                                                point.local[2] * array.stride[2]);
    });
  }

  template <class In, int Dx, int Dy, int Dz>
  [[nodiscard]] __device__ __forceinline__ typename In::Element& at(const At& point) const {
    using Pad = typename In::Padded;
    constexpr int kPitch = Pad::kLeft + Shape::kWidth + Pad::kRight;
    constexpr int kPoints = kPitch * (Pad::kFront + Shape::kHeight + Pad::kBack);
    const unsigned plane = static_cast<unsigned>(point.local[2] + Dz + Pad::kBelow) % In::kPlanes;
    auto* const planes = reinterpret_cast<typename In::Element*>(shared_ + In::kFirstByte);
    return planes[static_cast<int>(plane) * kPoints + (point.y + Dy + Pad::kFront) * kPitch +
                  point.x + Dx + Pad::kLeft];
  }

 private:
  const LaunchHeader& header_;
  char* shared_;
  int begin_, end_;   // the planes that this block stores
  int left_, front_;  // the tile's first point
};

}  // namespace quench::device

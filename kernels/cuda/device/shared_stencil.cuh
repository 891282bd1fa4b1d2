// A stencil with temporaries in shared memory: q_i(p) = f_i(arrays and q_j for j < i, at any
// offsets from p).
//
// A block marches a tile of Shape::kWidth x Shape::kHeight points along z. Each array and temporary
// is a ring buffer of the latest planes in shared memory, padded by the margin that its readers
// need, and runs as many planes ahead of the outputs as that margin is deep. Threads stride over
// the points of a padded plane, x fastest. The arrays' planes are fetched Shape::kAhead steps
// before their use. In an ensemble, blockIdx.z counts the members.
#pragma once

#include "kernels/cuda/device/async_copy.cuh"
#include "kernels/cuda/device/point.cuh"
#include "kernels/cuda/device/reductions.cuh"

namespace quench::device {

// The margin of a ring buffer: its points before and after the tile along x, y and z.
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
struct SharedStencilPoint : Point<Real, kNoSweep> {
  int x, y;  // within the tile
};

template <class Real, class Shape>
class SharedStencil {
 public:
  using At = SharedStencilPoint<Real>;

  __device__ __forceinline__ SharedStencil(const LaunchHeader& header, void* shared)
      : header_(header),
        shared_(static_cast<char*>(shared)),
        begin_(static_cast<int>(blockIdx.y) * header.planes),
        end_(begin_ + header.planes < header.count[2] ? begin_ + header.planes : header.count[2]) {
    left_ = static_cast<int>(blockIdx.x) % header.columns * Shape::kWidth - header.overlap[0];
    front_ = static_cast<int>(blockIdx.x) / header.columns * Shape::kHeight;
  }

  // Runs the march. fetch(z) starts to load what advance(z) will need for the outputs' plane z.
  template <class Fetch, class Advance>
  __device__ __forceinline__ void march(Fetch fetch, Advance advance) const {
    const int first = begin_ - Shape::kWarmUp;
#pragma unroll 1
    for (int z = first - Shape::kAhead; z < end_; ++z) {
      if constexpr (Shape::kAhead > 0) wait_for_older_batches<Shape::kAhead - 1>();
      __syncthreads();
      fetch(z + Shape::kAhead);
      commit_copies();
      if constexpr (Shape::kAhead == 0) {
        wait_for_copies();
        __syncthreads();
      }
      if (z >= first) advance(z);
    }
  }

  // Calls work(point) over the padded plane that is due with the outputs' plane z, as far as the
  // launch's block needs it.
  template <class Pad, class Work>
  __device__ __forceinline__ void each(int z, Work work) const {
    for_each_point<Pad, 1>(z, [&](const At& point) {
      if (point.local[0] >= -Pad::kLeft && point.local[0] < header_.count[0] + Pad::kRight)
        work(point);
    });
  }

  // Starts to load a plane of an array, `Width` adjacent points at a time, which halves the copies
  // of a real array.
  template <class Into, int Width>
  __device__ __forceinline__ void fetch(const ArrayArgument& array, int z) const {
    using Pad = typename Into::Padded;
    using Element = typename Into::Element;
    struct alignas(Width * sizeof(Element)) Group {
      Element points[Width];
    };
    for_each_point<Pad, Width>(z, [&](const At& point) {
      const int x = point.local[0] - header_.readable_first[0];
      if (x < 0 || x >= header_.readable_count[0]) return;
      const auto place = [&](int axis, int padding) {
        return padding == 0 ? point.local[axis] : wrapped(header_, axis, point.local[axis]);
      };
      const Element* const from = static_cast<const Element*>(array.data) +
                                  place(0, Pad::kLeft + Pad::kRight) +
                                  place(1, Pad::kFront + Pad::kBack) * array.stride[1] +
                                  place(2, Pad::kBelow + Pad::kAbove) * array.stride[2];
      start_copy(reinterpret_cast<Group*>(&at<Into, 0, 0, 0>(point)),
                 reinterpret_cast<const Group*>(from));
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
  template <class Pad, int Width, class Work>
  __device__ __forceinline__ void for_each_point(int z, Work work) const {
    constexpr int kInRow = (Pad::kLeft + Shape::kWidth + Pad::kRight) / Width;
    constexpr int kInPlane = kInRow * (Pad::kFront + Shape::kHeight + Pad::kBack);
    if (z + Pad::kAbove + Pad::kBelow < begin_ || z >= end_) return;
#pragma unroll
    for (int round = 0; round * Shape::kThreads < kInPlane; ++round) {
      const unsigned i = round * Shape::kThreads + threadIdx.x;
      const int x = static_cast<int>(i % kInRow) * Width - Pad::kLeft;
      const int y = static_cast<int>(i / kInRow) - Pad::kFront;
      if (i < kInPlane && front_ + y < header_.count[1] + Pad::kBack)
        work(At{{{left_ + x, front_ + y, z + Pad::kAbove}, 0}, x, y});
    }
  }

  const LaunchHeader& header_;
  char* shared_;
  int begin_, end_;   // the planes that this block stores
  int left_, front_;  // the tile's first point
};

}  // namespace quench::device

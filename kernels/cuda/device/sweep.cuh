// line = ... f2(inverse(f1(forward(f0(line))))) ..., for any list of steps, without leaving the
// chip.
//
// A block takes Shape::kLines neighbouring lines, with Shape::kThreads threads each. Along x a
// line's threads are neighbours; along y and z neighbouring threads take neighbouring lines. Either
// way a warp touches runs of memory, and each load or store step moves the field once.
//
// Where a line carries several values, each has a Sweep, and with it a tile, of its own.
//
// The planes of an ensemble's members are stacked, so that a block may take lines of several. With
// reductions each member has blocks of its own instead. A sweep that repeats loops over all that
// lies between its load and its store.
//
// kernels/twiddles.hpp explains the sine transform.
#pragma once

#include "kernels/cuda/device/line_fft.cuh"
#include "kernels/cuda/device/point.cuh"
#include "kernels/cuda/device/reductions.cuh"

namespace quench::device {

// The lines that a block takes: the `block`-th group among the lines of `planes` planes from
// `first_plane` on. A plane is one index along the slower of the other two axes.
struct LineGroup {
  unsigned block;
  int first_plane;
  int planes;
};

template <class Real, class Shape>
class Sweep {
 public:
  __device__ __forceinline__ Sweep(const LaunchHeader& header, LineGroup lines,
                                   Complex<Real>* tiles, int which)
      : fft_(tiles + which * Shape::kLines * Shape::kLinePitch, line_in_block(), thread_in_line(),
             static_cast<const Complex<Real>*>(header.twiddles)) {
    // Lines past the end repeat the last one, and are neither stored nor counted.
    const unsigned width = header.count[kNear];
    const unsigned last = width * lines.planes - 1;
    const unsigned line = lines.block * Shape::kLines + line_in_block();
    owns_line_ = line <= last;
    const unsigned taken = owns_line_ ? line : last;
    const unsigned plane = lines.planes == 1 ? 0 : taken / width;
    near_ = taken - plane * width;
    far_ = lines.first_plane + plane;
  }

  // Where the LineGroup stacks the members' planes: returns this line's member, and from then on
  // counts planes within that member.
  __device__ __forceinline__ unsigned unstack(const LaunchHeader& header) {
    const unsigned planes = header.count[kFar];
    const unsigned member = planes == 1 ? far_ : far_ / planes;
    far_ -= member * planes;
    return member;
  }

  [[nodiscard]] __device__ __forceinline__ bool owns_line() const { return owns_line_; }

  __device__ __forceinline__ Complex<Real>& operator[](int element) { return fft_[element]; }

  // at_points() and at_modes() call step(point, element) for each of this thread's elements.
  template <class Step>
  __device__ __forceinline__ void at_points(Step step) {
    fft_.template for_each_element<typename Fft::First>([&](int element, int base, int ahead) {
      const int j = base + ahead;
      step(Shape::kSine ? point(is_odd_point(j) ? 2 * (kLength - j) - 1 : 2 * j, 0)
                        : point(base, ahead),
           element);
    });
  }

  template <class Step>
  __device__ __forceinline__ void at_modes(Step step) {
    fft_.template for_each_element<typename Fft::Last>([&](int element, int base, int ahead) {
      if (!is_kept(base + ahead)) return;
      step(Shape::kSine ? point(kLength - 1 - base, -ahead) : point(base, ahead), element);
    });
  }

  __device__ __forceinline__ void forward() {
    if constexpr (Shape::kSine) negate_odd_points();
    fft_.forward();
    if constexpr (Shape::kSine) {
      fft_.mix_opposite_modes(
          [](auto own, auto opposite, auto u) { return u * own + conj(u) * opposite; });
    }
  }

  __device__ __forceinline__ void inverse() {
    if constexpr (Shape::kSine) {
      fft_.mix_opposite_modes(
          [](auto own, auto opposite, auto u) { return conj(u) * (own + times_i<-1>(opposite)); });
    }
    fft_.template for_each_element<typename Fft::Last>([&](int element, int base, int ahead) {
      if (!is_kept(base + ahead)) fft_[element] = {0, 0};
    });
    fft_.inverse();
    if constexpr (Shape::kSine) negate_odd_points();
  }

 private:
  using Fft = LineFft<Real, Shape>;

  static constexpr int kLength = Shape::kLength;
  static constexpr int kAxis = Shape::kAxis;
  static constexpr int kNear = kAxis == 0 ? 1 : 0;
  static constexpr int kFar = kAxis == 2 ? 1 : 2;

  __device__ __forceinline__ static int line_in_block() {
    return kAxis == 0 ? threadIdx.x / Shape::kThreads : threadIdx.x % Shape::kLines;
  }

  // This thread's number within its line. A thread that only fills the block up gets kLength, and
  // so no elements.
  __device__ __forceinline__ static int thread_in_line() {
    constexpr int kBusy = Shape::kThreads * Shape::kLines;
    if (kBusy < Shape::kBlockThreads && threadIdx.x >= kBusy) return kLength;
    return kAxis == 0 ? threadIdx.x % Shape::kThreads : threadIdx.x / Shape::kLines;
  }

  __device__ __forceinline__ static bool is_kept(int mode) {
    return Shape::kModes == kLength || mode < Shape::kModes;
  }

  __device__ __forceinline__ static bool is_odd_point(int element) {
    return 2 * element >= kLength;
  }

  __device__ __forceinline__ Point<Real, kAxis> point(int base, int ahead) const {
    Point<Real, kAxis> p{{}, ahead};
    p.local[kAxis] = base;
    p.local[kNear] = near_;
    p.local[kFar] = far_;
    return p;
  }

  __device__ __forceinline__ void negate_odd_points() {
    fft_.template for_each_element<typename Fft::First>([&](int element, int base, int ahead) {
      if (is_odd_point(base + ahead)) fft_[element] = -fft_[element];
    });
  }

  Fft fft_;
  int near_;
  int far_;
  bool owns_line_;
};

}  // namespace quench::device

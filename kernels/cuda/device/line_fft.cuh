// The transform of one line of N points by T threads, in registers and shared memory.
//
// Inverse goes through the stages of forward backwards. Both work in place: a thread writes where
// it last read, so an exchange needs one barrier, and nothing is ever reordered. Both twiddle the
// inputs of a butterfly, where the products fuse with its sums. Butterfly b = t + round * T of a
// stage of radix R belongs to thread t. Before the first stage it holds the points b + r * N/R, and
// after the last the modes b + r * N/R.
//
// Shared memory holds the line as one row for each output of the first stage. Rows are an odd
// number of elements apart, and later stages give neighbouring threads neighbouring rows, so that
// no stage has bank conflicts. Shape::kSkewed turns each row by its number instead.
#pragma once

#include "kernels/cuda/device/arguments.cuh"
#include "kernels/cuda/device/butterfly.cuh"

namespace quench::device {

template <class Shape, int S>
struct Stage {
  using Previous = Stage<Shape, S - 1>;
  using Roots = typename Shape::template Roots<Shape::radix(S)>;

  static constexpr int kNumber = S;
  static constexpr int kRadix = Shape::radix(S);
  static constexpr int kDone = Previous::kDone * Previous::kRadix;  // the earlier radices' product
  static constexpr int kButterflies = Shape::kLength / kRadix;
  static constexpr int kRounds = (kButterflies + Shape::kThreads - 1) / Shape::kThreads;
  static constexpr int kSpan = kButterflies / kDone;  // the length of the transforms that remain
  static constexpr int kPitch =
      S == 0 ? Shape::kRowPitch : kSpan;  // the distance between a butterfly's elements
  // Where this stage's forward and inverse twiddles begin in the table, and where they end.
  static constexpr int kForwardTwiddles = Previous::kEndOfTwiddles;
  static constexpr int kInverseTwiddles = kForwardTwiddles + twiddle_count(kRadix) * kDone;
  static constexpr int kEndOfTwiddles = kInverseTwiddles + twiddle_count(kRadix) * kSpan;

  // Where the transform begins that gives the modes equal to `residue` modulo kDone.
  __device__ __forceinline__ static unsigned start(unsigned residue) {
    if constexpr (S == 0) {
      return 0;
    } else {
      return Previous::start(residue % Previous::kDone) +
             residue / Previous::kDone * Previous::kPitch;
    }
  }

  // Where butterfly b has its first element.
  __device__ __forceinline__ static unsigned origin(unsigned b) {
    return kSpan == 1 ? start(b) : start(b % kDone) + b / kDone;
  }
};

template <class Shape>
struct Stage<Shape, -1> {
  static constexpr int kRadix = 1, kDone = 1, kEndOfTwiddles = 0;
};

template <class Real, class Shape>
class LineFft {
 public:
  using First = Stage<Shape, 0>;
  using Last = Stage<Shape, Shape::kStages - 1>;

  // `tile` is the block's shared memory. A thread with t >= N only takes part in the barriers.
  // The twiddles are not __restrict__ on purpose: the compiler would hoist their loads across the
  // barriers, keep them for the next transform, and spill the line instead.
  __device__ __forceinline__ LineFft(Complex<Real>* tile, int line, int t,
                                     const Complex<Real>* twiddles)
      : tile_(tile + line * (kContiguous ? Shape::kLinePitch : 1)), twiddles_(twiddles), t_(t) {
    if constexpr (Shape::kPreloadsTwiddles) preload_twiddles<0>();
  }

  __device__ __forceinline__ Complex<Real>& operator[](int element) { return values_[element]; }

  // Calls visit(element, base, ahead) for each element that this thread holds at stage `At`. Its
  // place in the line is base + ahead. `element` and `ahead` are constants.
  template <class At, class Visit>
  __device__ __forceinline__ void for_each_element(Visit visit) {
    for_each_butterfly<At>([&](Complex<Real>* /*v*/, int round) {
#pragma unroll
      for (int r = 0; r < At::kRadix; ++r) {
        visit(round * At::kRadix + r, t_, round * Shape::kThreads + r * At::kButterflies);
      }
    });
  }

  template <int S = 0>
  __device__ __forceinline__ void forward() {
    using At = Stage<Shape, S>;
    if constexpr (S > 0) read<At>();
    transform<At, -1>();
    if constexpr (S < Shape::kStages - 1) {
      write<At>();
      barrier();
      forward<S + 1>();
    }
  }

  template <int S = Shape::kStages - 1>
  __device__ __forceinline__ void inverse() {
    using At = Stage<Shape, S>;
    if constexpr (S < Shape::kStages - 1) read<At>();
    transform<At, +1>();
    if constexpr (S > 0) {
      write<At>();
      barrier();
      inverse<S - 1>();
    }
  }

  // Replaces each mode k > 0 with mix(its value, the value of mode N-k, the k-th extra twiddle).
  template <class Mix>
  __device__ __forceinline__ void mix_opposite_modes(Mix mix) {
    write<Last>();
    barrier();
    for_each_element<Last>([&](int element, int base, int ahead) {
      if (base + ahead == 0) return;
      const unsigned opposite = Shape::kLength - (base + ahead);
      const unsigned place = Last::start(opposite % Last::kDone) + opposite / Last::kDone;
      values_[element] =
          mix(values_[element], shared(place, 0), (twiddles_ + Last::kEndOfTwiddles + base)[ahead]);
    });
    barrier();
  }

 private:
  static constexpr bool kContiguous = Shape::kAxis == 0;
  static constexpr int kStride = kContiguous ? 1 : Shape::kLines;  // other axes interleave lines
  static constexpr bool kHasSpareThreads = Shape::kThreads * Shape::kLines < Shape::kBlockThreads;

  __device__ __forceinline__ static void barrier() {
    if constexpr (kContiguous && kWarp % Shape::kThreads == 0) {
      __syncwarp();
    } else {
      __syncthreads();
    }
  }

  template <class At, class Visit>
  __device__ __forceinline__ void for_each_butterfly(Visit visit) {
#pragma unroll
    for (int round = 0; round < At::kRounds; ++round) {
      const bool all_busy = !kHasSpareThreads && (round + 1) * Shape::kThreads <= At::kButterflies;
      if (all_busy || t_ + round * Shape::kThreads < At::kButterflies) {
        visit(values_ + round * At::kRadix, round);
      }
    }
  }

  // The element of the line at base + ahead in shared memory. `ahead` is a compile-time constant.
  [[nodiscard]] __device__ __forceinline__ Complex<Real>& shared(unsigned base, int ahead) const {
    if constexpr (Shape::kSkewed) {
      const unsigned row = (base + ahead) / Shape::kRowPitch;
      return tile_[(row * Shape::kRowPitch + (base + ahead + row) % Shape::kRowPitch) * kStride];
    }
    return (tile_ + base * kStride)[ahead * kStride];
  }

  template <class At, class Move>
  __device__ __forceinline__ void exchange(Move move) {
    for_each_butterfly<At>([&](Complex<Real>* v, int round) {
      const unsigned origin = At::origin(t_ + round * Shape::kThreads);
#pragma unroll
      for (int r = 0; r < At::kRadix; ++r) move(v[r], shared(origin, r * At::kPitch));
    });
  }

  template <class At>
  __device__ __forceinline__ void read() {
    exchange<At>([](Complex<Real>& held, const Complex<Real>& shared) { held = shared; });
  }

  template <class At>
  __device__ __forceinline__ void write() {
    exchange<At>([](const Complex<Real>& held, Complex<Real>& shared) { shared = held; });
  }

  // The number of different sets of twiddles in a stage, which is 1 if the stage needs none.
  template <class At, int Sign>
  static constexpr int kFractions = Sign < 0 ? At::kDone : At::kSpan;

  // A table is [twiddle][fraction], so that a warp reads neighbouring entries.
  template <class At, int Sign>
  [[nodiscard]] __device__ __forceinline__ Complex<Real> load_twiddle(int round,
                                                                      long long twiddle) const {
    const unsigned b = t_ + round * Shape::kThreads;
    const Complex<Real>* const table = Sign < 0 ? twiddles_ + At::kForwardTwiddles + b % At::kDone
                                                : twiddles_ + At::kInverseTwiddles + b / At::kDone;
    return table[twiddle * kFractions<At, Sign>];
  }

  template <class At, int Sign>
  __device__ __forceinline__ Complex<Real>& preloaded_twiddle(int round, int twiddle) {
    return preloaded_[At::kNumber][Sign > 0][round * At::kRadix + twiddle];
  }

  // Loads the twiddles of stage S and the later stages into registers. The compiler drops the ones
  // that no transform uses.
  template <int S>
  __device__ __forceinline__ void preload_twiddles() {
    using At = Stage<Shape, S>;
    for_each_butterfly<At>([&](Complex<Real>* /*v*/, int round) {
#pragma unroll
      for (int i = 0; i < twiddle_count(At::kRadix); ++i) {
        preloaded_twiddle<At, -1>(round, i) = load_twiddle<At, -1>(round, i);
        preloaded_twiddle<At, +1>(round, i) = load_twiddle<At, +1>(round, i);
      }
    });
    if constexpr (S < Shape::kStages - 1) preload_twiddles<S + 1>();
  }

  template <class At, int Sign>
  __device__ __forceinline__ void transform() {
    for_each_butterfly<At>([&](Complex<Real>* v, int round) {
      Complex<Real> u[At::kRadix];
#pragma unroll
      for (int r = 0; r < At::kRadix; ++r) u[r] = v[r];
      if constexpr (kFractions<At, Sign> == 1) {
        butterfly<At::kRadix, Sign, typename At::Roots>(u);
      } else {
        twiddled_butterfly<At::kRadix, Sign, typename At::Roots>(u, [&](int i) {
          if constexpr (Shape::kPreloadsTwiddles)
            return preloaded_twiddle<At, Sign>(round, i);
          else
            return load_twiddle<At, Sign>(round, i);
        });
      }
#pragma unroll
      for (int r = 0; r < At::kRadix; ++r) v[r] = u[r];
    });
  }

  Complex<Real> values_[Shape::kElements];
  Complex<Real> preloaded_[Shape::kStages][2][Shape::kPreloadsTwiddles ? Shape::kElements : 1];
  Complex<Real>* tile_;
  const Complex<Real>* twiddles_;
  int t_;
};

}  // namespace quench::device

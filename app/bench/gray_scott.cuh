// The Gray-Scott model, written by hand as a baseline for the generated kernels:
//
//   du/dt = Du lap u - u v^2 + F (1 - u),   dv/dt = Dv lap v + u v^2 - (F + k) v,
//
// in a periodic box whose sides are whole tiles. A launch is one stage of Rk4's scheme. A
// thread marches one column along z with its neighbours there in registers, and the block passes
// each plane through shared memory. Every load is issued a plane before its use.
#ifndef QUENCH_APP_BENCH_GRAY_SCOTT_CUH  // NVRTC gets this text in its main file
#define QUENCH_APP_BENCH_GRAY_SCOTT_CUH

namespace quench::by_hand {

constexpr int kWidth = 32;
constexpr int kHeight = 8;

struct Arguments {
  double* fields[4][2];  // u and v, at the step's start and at each stage
  long long row, plane;  // strides
  int points[3];
  int planes;            // the number that a block marches over
  double weights[3][3];  // the Laplacian's, by axis and distance
  double diffusivity[2];
  double feed, kill, dt;
};

#if defined(__CUDACC_RTC__) || defined(__global__)  // the host sees only the arguments

__device__ __forceinline__ int wrapped(int i, int n) { return i < 0 ? i + n : i >= n ? i - n : i; }

template <int Radius, int Stage>
__device__ __forceinline__ void stage(const Arguments& args) {
  constexpr int kHaloPoints = 2 * Radius * (kWidth + kHeight);  // halo points, one a thread at most
  static_assert(kHaloPoints <= kWidth * kHeight);
  __shared__ double tile[2][2][kHeight + 2 * Radius][kWidth + 2 * Radius];
  const int thread = static_cast<int>(threadIdx.x);
  const int left = static_cast<int>(blockIdx.x) * kWidth;
  const int front = static_cast<int>(blockIdx.y) * kHeight;
  const int begin = static_cast<int>(blockIdx.z) * args.planes;
  const int end = begin + args.planes < args.points[2] ? begin + args.planes : args.points[2];
  const int x = thread % kWidth;
  const int y = thread / kWidth;
  const int beside = thread - 2 * Radius * kWidth;
  const int ring = beside < 0 ? y : beside % (2 * Radius);
  const int halo_x = beside < 0 ? x : ring - Radius + (ring < Radius ? 0 : kWidth);
  const int halo_y =
      beside < 0 ? ring - Radius + (ring < Radius ? 0 : kHeight) : beside / (2 * Radius);
  const long long own = left + x + (front + y) * args.row;
  const long long halo =
      wrapped(left + halo_x, args.points[0]) + wrapped(front + halo_y, args.points[1]) * args.row;

  double column[2][2 * Radius + 2];  // the last entry is being prefetched
  double halo_values[2] = {};
  double earlier[3][2] = {};
  const auto fetch = [&](int z) {
#pragma unroll
    for (int f = 0; f < 2; ++f) {
      const double* const now = args.fields[Stage][f];
      column[f][2 * Radius + 1] = now[own + wrapped(z + Radius, args.points[2]) * args.plane];
      if (thread < kHaloPoints) halo_values[f] = now[halo + z * args.plane];
#pragma unroll
      for (int s = 0; s < Stage; ++s) {
        if (s == 0 || Stage == 3) earlier[s][f] = args.fields[s][f][own + z * args.plane];
      }
    }
  };
#pragma unroll
  for (int i = 0; i < 4 * Radius; ++i) {
    const int z = wrapped(begin - Radius + i / 2, args.points[2]);
    column[i % 2][i / 2 + 1] = args.fields[Stage][i % 2][own + z * args.plane];
  }
  fetch(begin);

  for (int z = begin; z < end; ++z) {
    auto& planes = tile[z & 1];
    double base[2];
    double changes[2];
#pragma unroll
    for (int f = 0; f < 2; ++f) {
#pragma unroll
      for (int i = 0; i <= 2 * Radius; ++i) column[f][i] = column[f][i + 1];
      planes[f][y + Radius][x + Radius] = column[f][Radius];
      if (thread < kHaloPoints) planes[f][halo_y + Radius][halo_x + Radius] = halo_values[f];
      base[f] = Stage == 0 ? column[f][Radius] : earlier[0][f];
      changes[f] = earlier[1][f] + 2 * earlier[2][f] + column[f][Radius] - 4 * base[f];
    }
    if (z + 1 < end) fetch(z + 1);
    __syncthreads();

    const double u = column[0][Radius];
    const double v = column[1][Radius];
    const double reaction[2] = {args.feed * (1 - u) - u * v * v,
                                u * v * v - (args.feed + args.kill) * v};
#pragma unroll
    for (int f = 0; f < 2; ++f) {
      const double twice = 2 * column[f][Radius];
      const double* const row = &planes[f][y + Radius][x + Radius];
      double laplacian = 0;
#pragma unroll
      for (int j = 1; j <= Radius; ++j) {
        laplacian +=
            args.weights[0][j - 1] * (row[j] + row[-j] - twice) +
            args.weights[1][j - 1] * (planes[f][y + Radius + j][x + Radius] +
                                      planes[f][y + Radius - j][x + Radius] - twice) +
            args.weights[2][j - 1] * (column[f][Radius + j] + column[f][Radius - j] - twice);
      }
      const double change = args.dt * (args.diffusivity[f] * laplacian + reaction[f]);
      args.fields[(Stage + 1) % 4][f][own + z * args.plane] =
          base[f] + (Stage == 3   ? (changes[f] + change / 2) * (1. / 3)
                     : Stage == 2 ? change
                                  : change / 2);
    }
  }
}

#endif

}  // namespace quench::by_hand

#endif

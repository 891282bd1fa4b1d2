// The one argument of every generated kernel. The host packs it from this same definition.
#pragma once

namespace quench::device {

constexpr int kWarp = 32;
constexpr int kFinishThreads = 256;  // the block size of the second stage of reductions

// The threads that finish one reduction of one member, given the number of its partial results.
constexpr int finishing_threads(int partials) { return partials > kWarp ? kWarp : 1; }

// Hands a compile-time number to a generic lambda, as std::integral_constant would.
template <int Value>
struct Constant {
  static constexpr int kValue = Value;
};

constexpr bool is_power_of_two(int n) { return (n & (n - 1)) == 0; }
// The number of twiddles that one butterfly loads; twiddle_tables.cpp lists them.
constexpr int twiddle_count(int radix) { return is_power_of_two(radix) ? radix / 2 : radix - 1; }

struct LaunchHeader {
  int first[3];  // first, count and step are Launch::block
  int count[3];
  int step[3];
  int blocks;            // the number of a member's blocks that write partial reductions
  const void* twiddles;  // the twiddle table of a sweep
  double* partials;      // [member][reduction][block]
  double* host_results;  // in pinned memory, for Operation::results()
  double* device_results;
  int readable_first[3];  // a stencil's Launch::readable
  int readable_count[3];
  int planes;      // how many planes a block of a stencil marches over
  int overlap[3];  // how far before Launch::block a stencil's first tile begins
  int columns;     // the number of tiles along x
  int periods[3];  // `count` along the axes of Launch::wraps, and otherwise 0
};

struct ArrayArgument {
  void* data;
  long long stride[3];
};

// A value that is the same at every point. The host computes it in double at each launch.
template <class Real>
union Uniform {
  Real value;
  double unrounded;
  unsigned long long key;
  const double* table;
  unsigned members;
  long long repetitions;
  long long member_stride;
};

template <class Real, int Arrays, int Uniforms>
struct Arguments {
  LaunchHeader header;
  ArrayArgument arrays[Arrays];
  Uniform<Real> uniforms[Uniforms];
};

constexpr int kMostFusedSweeps = 8;

struct FusedSweepInfo {
  int first_block;   // the sweep's first block within a round
  int delay;         // round r takes plane r - delay
  unsigned awaited;  // the value of the plane's counter at which a block may start
  int body;          // sweeps with the same text share one function body
  int instance;      // the sweep's place among those with its body
  bool waits;
  bool signals;
};

// The argument of a plane-fused kernel is this header, and then the Arguments of each body's
// sweeps.
struct PlaneFusionHeader {
  unsigned* finished;  // for each plane, the blocks that have signalled in all launches so far
  unsigned* tickets;   // the number of blocks that have started in this launch
  int planes;
  int blocks_in_round;
  FusedSweepInfo sweeps[kMostFusedSweeps];
};

}  // namespace quench::device

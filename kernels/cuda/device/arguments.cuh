// The one argument of every generated kernel. The host packs it from this same definition.
#pragma once

namespace quench::device {

constexpr int kWarp = 32;
constexpr int kFinishThreads = 256;  // in a block of the kernel that finishes the host_results

// Hands a compile-time number to a generic lambda, as std::integral_constant would.
template <int Value>
struct Constant {
  static constexpr int kValue = Value;
};

constexpr bool is_power_of_two(int n) { return (n & (n - 1)) == 0; }
// That a butterfly loads; twiddle_tables.cpp lists them.
constexpr int twiddle_count(int radix) { return is_power_of_two(radix) ? radix / 2 : radix - 1; }

struct LaunchHeader {
  int first[3];  // these three are the Block
  int count[3];
  int step[3];
  int blocks;            // that wrote partial host_results
  const void* twiddles;  // of a sweep's transforms
  double* partials;      // [total][block]
  double* host_results;  // in host memory
  double* device_results;
  int readable_first[3];  // a stencil's Launch::readable
  int readable_count[3];
  int planes;      // that a block of a stencil marches over
  int overlap[3];  // how far below the block its first tile begins
  int columns;     // of tiles
  int periods[3];  // the count along the axes of Launch::wraps, and otherwise 0
};

struct ArrayArgument {
  void* data;
  long long stride[3];
};

// A value that is the same at every point: worked out by the host, in double, at each launch.
template <class Real>
union Uniform {
  Real value;
  unsigned long long key;
  const double* table;
};

template <class Real, int Arrays, int Uniforms>
struct Arguments {
  LaunchHeader header;
  ArrayArgument arrays[Arrays];
  Uniform<Real> uniforms[Uniforms];
};

constexpr int kMostFusedSweeps = 8;

struct FusedSweepInfo {
  int first_block;   // in a round
  int delay;         // in rounds: round r takes plane r - delay
  unsigned awaited;  // the value of the plane's counter at which it may start
  int body;          // sweeps with the same text share one body
  int instance;      // its place among those
  bool waits;
  bool signals;
};

// A relay's argument is this, and then the Arguments of each body's sweeps.
struct PlaneFusionHeader {
  unsigned* finished;  // for each plane, the blocks that have signalled in all launches so far
  unsigned* tickets;   // the blocks that have started in this launch
  int planes;
  int blocks_in_round;
  FusedSweepInfo sweeps[kMostFusedSweeps];
};

}  // namespace quench::device

// The one argument of every generated kernel. The host packs it from this same definition.
#pragma once

namespace quench::device {

constexpr int kWarp = 32;
constexpr int kFinishThreads = 256;  // in a block of the kernel that finishes the totals

struct LaunchHeader {
  int first[3];  // these three are the Block
  int count[3];
  int step[3];
  int blocks;            // that wrote partial totals
  const void* twiddles;  // of a sweep's transforms
  double* partials;      // [total][block]
  double* totals;
  int readable_first[3];  // a stencil's Launch::readable
  int readable_count[3];
  int planes;      // that a block of a stencil marches over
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

}  // namespace quench::device

// The least memory traffic and arithmetic that an operation needs, for a benchmark to compare with
// the device's roofline.
#pragma once

#include "kernels/operations.hpp"

namespace quench {

struct Workload {
  double bytes = 0;       // each full-grid array read once and written once
  double operations = 0;  // roughly, in multiply-adds

  void add(const Workload& at_point, Index points) {
    bytes += at_point.bytes * static_cast<double>(points);
    operations += at_point.operations * static_cast<double>(points);
  }
};

// The work at one point of a grid with these axes.
Workload workload_of(const StencilSpec& spec, AxisSet axes);
Workload workload_of(std::span<const SweepSpec> sweeps, AxisSet axes);

}  // namespace quench

// Measures the two ceilings of the roofline model, memory bandwidth and arithmetic throughput.
#pragma once

#include "app/bench/timing.hpp"

namespace quench::app {

// Times the copy of one array on the device.
Timing time_copy(Backend& backend, const ArrayType& type, const Index3& points);

// Returns rates per second: the bytes that a large copy reads and writes, and the multiply-adds of
// a kernel that does nothing else.
Workload measure_ceilings(Backend& backend, Precision precision);

}  // namespace quench::app

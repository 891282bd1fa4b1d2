// What a back end can do at best, measured, and which of it holds a step back.
#pragma once

#include "app/bench/timing.hpp"

namespace quench::app {

Timing time_copy(Backend& backend, const ArrayType& type, const Index3& points);

// In a second: the bytes that a large copy reads and writes, and multiply-adds on their own.
Workload measure_ceilings(Backend& backend, Precision precision);

// Given the shares of the two ceilings that a step reaches. With neither half used, it waits.
const char* limit_of(double memory_share, double arithmetic_share);

}  // namespace quench::app

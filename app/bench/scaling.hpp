#pragma once

#include "app/bench/cases.hpp"
#include "app/setup/hardware.hpp"
#include "app/setup/log.hpp"
#include "io/file/json.hpp"

namespace quench::app {

// Collective. Times the case's step on 1, 2, 4 and so on of the ranks, and on all of them, while
// the others sleep. The result is the root's.
io::Json bench_scaling(const BenchCase& bench, const Hardware& hardware, const Communicator& world,
                       const TransportOptions& transport, Log& log);

}  // namespace quench::app

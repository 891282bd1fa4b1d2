#pragma once

#include "app/bench/cases.hpp"
#include "app/setup/hardware.hpp"
#include "app/setup/log.hpp"
#include "io/file/json.hpp"

namespace quench::app {

// Runs the case as a real stage, without frames and then with them, in a folder that it makes in
// the working directory and deletes.
io::Json bench_frames(const BenchCase& bench, const Hardware& hardware, Log& log);

}  // namespace quench::app
